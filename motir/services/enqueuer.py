"""Enqueueing from the application: single jobs, batches, events and an emitter's ticks."""

import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence

from motir.domain.bounds import check_name
from motir.domain.clock import Clock, as_utc
from motir.domain.enqueue_options import Row
from motir.domain.errors import InvalidArgument
from motir.domain.job_spec import JobDefaults
from motir.domain.results import AlreadyQueued, Enqueued, EnqueueResult, Tick
from motir.domain.zones import load_zone
from motir.repository.database import Repositories
from motir.repository.fires import Fires
from motir.repository.job_queue import JobQueueRepository, SyncSession
from motir.services.timekeeping import pinned

_CALLER_NOTIFY_GAP = 0.02
_CHUNK_ROWS = 10_000
_CHUNK_CHARACTERS = 8_000_000


class Enqueuer:
    """Takes payloads that are already checked. Each call is all or nothing."""

    def __init__(
        self,
        repositories: Repositories,
        clock: Clock,
        trace_context: Callable[[], str | None],
        *,
        notify: bool = True,
    ) -> None:
        self._trace_context = trace_context
        self._repositories = repositories
        self._clock = clock
        self._notify = notify
        self._notified_at = -math.inf

    def enqueue(
        self, row: Row, payloads: Sequence[str], session: SyncSession | None = None
    ) -> list[EnqueueResult]:
        chunks = [payloads] if len(payloads) == 1 else list(_chunks(payloads))
        if not chunks:
            return []
        with self._repositories(session, atomic=len(chunks) > 1) as repository:
            return self._add(repository, row, chunks, own=session is None)

    def emit(
        self, name: str, rows: list[tuple[Row, str]], session: SyncSession | None = None
    ) -> list[EnqueueResult]:
        """`rows` has each subscriber's row and payload."""
        if not rows:
            return []
        event = {"event_name": name, "event_id": str(uuid.uuid4())}
        with self._repositories(session, atomic=len(rows) > 1) as repository:
            return [
                self._add(repository, row | event, [[payload]], own=session is None)[0]
                for row, payload in rows
            ]

    def enqueue_tick(
        self, job: JobDefaults, options: Row, tick: Tick, payload: str, session: SyncSession | None = None
    ) -> EnqueueResult:
        if unused := options.keys() - {"priority", "workspace_id"}:
            raise InvalidArgument(f"A tick is its own key and time. Leave {min(unused)} out of using().")
        load_zone(tick.timezone)
        fires = Fires(
            check_name("A tick's schedule_id", tick.schedule_id),
            [as_utc("A tick's scheduled_for", tick.scheduled_for)],
            job._replace(priority=options.get("priority", job.priority)),
            tick.timezone,
            payload,
            options.get("workspace_id"),
        )
        with self._repositories(session) as repository:
            return repository.fires.enqueue([fires], pinned(self._clock))[0]

    def _add(
        self, repository: JobQueueRepository, row: Row, chunks: list[Sequence[str]], *, own: bool
    ) -> list[EnqueueResult]:
        if now := pinned(self._clock):
            row = row | {"now": now}
        if context := self._trace_context():
            row = row | {"trace_context": context}
        rows, notify = repository.enqueueing, self._notify and (own or self._may_notify_for_caller())
        if "key" not in row:
            return [Enqueued(id) for chunk in chunks for id in rows.add(row, chunk, notify=notify)]
        # As if they were enqueued in turn: a key keeps the first payload, and a debounce the last.
        payload = chunks[0][0] if "key_ttl" in row else chunks[-1][-1]
        result = rows.add_keyed(row, payload, notify=notify)
        return [result, *[AlreadyQueued(result.id)] * (sum(map(len, chunks)) - 1)]

    def _may_notify_for_caller(self) -> bool:
        """A busy application's transactions mostly carry no NOTIFY: the woken workers look again soon."""
        if (now := time.monotonic()) - self._notified_at < _CALLER_NOTIFY_GAP:
            return False
        self._notified_at = now
        return True


def _chunks(payloads: Sequence[str]) -> Iterator[Sequence[str]]:
    start = 0
    while start < len(payloads):
        chunk = payloads[start : start + _CHUNK_ROWS]
        while len(chunk) > 1 and sum(map(len, chunk)) > _CHUNK_CHARACTERS:
            chunk = chunk[: len(chunk) // 2]
        yield chunk
        start += len(chunk)

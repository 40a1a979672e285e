"""Enqueueing from the application: single jobs, batches, events and an emitter's ticks."""

import uuid
from collections.abc import Callable, Iterator, Sequence

from motir.domain.bounds import check_name
from motir.domain.clock import Clock, as_utc
from motir.domain.enqueue_options import Row
from motir.domain.errors import InvalidArgument
from motir.domain.job_spec import JobDefaults
from motir.domain.results import AlreadyQueued, Enqueued, EnqueueResult, Tick
from motir.domain.zones import load_zone
from motir.repository.database import Database
from motir.repository.fires import Fires
from motir.repository.job_queue import JobQueueRepository, SyncSession
from motir.services.timekeeping import pinned

_CHUNK_ROWS = 10_000
_CHUNK_CHARACTERS = 8_000_000


class Enqueuer:
    """Takes payloads that are already checked. Each call is all or nothing."""

    def __init__(
        self,
        database: Callable[[], Database],
        clock: Clock,
        trace_context: Callable[[], str | None],
        *,
        notify: bool = True,
    ) -> None:
        self._trace_context = trace_context
        self._database = database
        self._clock = clock
        self._notify = notify

    def enqueue(
        self, row: Row, payloads: Sequence[str], session: SyncSession | None = None
    ) -> list[EnqueueResult]:
        chunks = list(_chunks(payloads))
        if not chunks:
            return []
        with self._database().repository(session, atomic=len(chunks) > 1) as repository:
            return self._add(repository, row, chunks)

    def emit(
        self, name: str, rows: list[tuple[Row, str]], session: SyncSession | None = None
    ) -> list[EnqueueResult]:
        """`rows` has each subscriber's row and payload."""
        if not rows:
            return []
        event = {"event_name": name, "event_id": str(uuid.uuid4())}
        with self._database().repository(session, atomic=len(rows) > 1) as repository:
            return [self._add(repository, row | event, [[payload]])[0] for row, payload in rows]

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
        with self._database().repository(session) as repository:
            return repository.fires.enqueue([fires], pinned(self._clock))[0]

    def _add(
        self, repository: JobQueueRepository, row: Row, chunks: list[Sequence[str]]
    ) -> list[EnqueueResult]:
        if now := pinned(self._clock):
            row = row | {"now": now}
        if context := self._trace_context():
            row = row | {"trace_context": context}
        rows = repository.enqueueing
        if "key" not in row:
            return [Enqueued(id) for chunk in chunks for id in rows.add(row, chunk, notify=self._notify)]
        # As if they were enqueued in turn: a key keeps the first payload, and a debounce the last.
        payload = chunks[0][0] if "key_ttl" in row else chunks[-1][-1]
        result = rows.add_keyed(row, payload, notify=self._notify)
        return [result, *[AlreadyQueued(result.id)] * (sum(map(len, chunks)) - 1)]


def _chunks(payloads: Sequence[str]) -> Iterator[Sequence[str]]:
    start = 0
    while start < len(payloads):
        chunk = payloads[start : start + _CHUNK_ROWS]
        while len(chunk) > 1 and sum(map(len, chunk)) > _CHUNK_CHARACTERS:
            chunk = chunk[: len(chunk) // 2]
        yield chunk
        start += len(chunk)

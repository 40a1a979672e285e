"""Queued jobs, from the application's and the operator's side: `app.jobs`."""

import asyncio
import builtins
import math
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from motir.domain.bounds import Label, check_choice, check_integer, optional_label
from motir.domain.clock import Clock, Duration, as_utc, optional_seconds
from motir.domain.errors import InvalidArgument, NotFound, WaitTimeout, did_you_mean
from motir.domain.records import JobFilter, QueuedJob
from motir.domain.results import EnqueueResult
from motir.domain.states import JobState, Wake
from motir.repository.database import Repositories
from motir.repository.job_records import CANCELLABLE, PURGEABLE, REPLAYABLE
from motir.services.asynchronous import asynchronous
from motir.services.timekeeping import pinned

JobRef = int | EnqueueResult
Change = Literal["cancel", "retry", "purge"]
Progress = Callable[[int], object]

_BATCH = 1000


class Filters(TypedDict, total=False):
    """`since` and `until` bound the time of the enqueue."""

    state: str | None
    job_id: str | None
    queue: str | None
    schedule_id: str | None
    workspace_id: Label | None
    event_id: str | None
    since: datetime | None
    until: datetime | None


class Jobs:
    """An `id` is a queued job's number, or what `enqueue` returned.

    Changes return how many jobs they took.
    """

    def __init__(self, repositories: Repositories, clock: Clock) -> None:
        self._repositories = repositories
        self._clock = clock

    def get(self, id: JobRef, *, session: Any = None) -> QueuedJob | None:
        """The job with its attempts, or None if there is none, or retention has removed it."""
        with self._repositories(session) as repository:
            return repository.jobs.get(_number(id))

    def list(
        self,
        *,
        before: int | None = None,
        limit: int | None = 100,
        session: Any = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[QueuedJob]:
        """Newest first. To page, pass the last id as `before`."""
        where = job_filter(None, filters)
        limit = None if limit is None else check_integer("limit", limit, least=0)
        with self._repositories(session) as repository:
            return repository.jobs.page(where, None if before is None else _number(before), limit)

    def wait(self, id: JobRef, timeout: Duration | None = None) -> QueuedJob:
        """The job once it is succeeded, dead or cancelled. Raises `WaitTimeout` if that takes too long."""
        pauses = _pauses(_number(id), timeout)
        while (job := self._if_ended(_number(id))) is None:
            time.sleep(next(pauses))
        return job

    async def wait_async(self, id: JobRef, timeout: Duration | None = None) -> QueuedJob:
        """`wait` without blocking the event loop."""
        pauses = _pauses(_number(id), timeout)
        while (job := await asyncio.to_thread(self._if_ended, _number(id))) is None:
            await asyncio.sleep(next(pauses))
        return job

    def cancel(
        self,
        id: JobRef | None = None,
        *,
        session: Any = None,
        progress: Progress | None = None,
        **filters: Unpack[Filters],
    ) -> int:
        """A pending job never starts. A running one is stopped by its worker, unless it succeeds first."""
        return self._change("cancel", id, filters, session, progress)

    def retry(
        self,
        id: JobRef | None = None,
        *,
        session: Any = None,
        progress: Progress | None = None,
        **filters: Unpack[Filters],
    ) -> int:
        """Run dead jobs again with all their attempts. Cancelled ones too, if named by id or by `state`."""
        return self._change("retry", id, filters, session, progress)

    def purge(
        self,
        id: JobRef | None = None,
        *,
        session: Any = None,
        progress: Progress | None = None,
        **filters: Unpack[Filters],
    ) -> int:
        """Delete finished jobs with their runs. Dead ones only if named by id or by `state`."""
        return self._change("purge", id, filters, session, progress)

    def count(self, change: Change, id: JobRef | None = None, **filters: Unpack[Filters]) -> int:
        """How many jobs that change would take."""
        where = job_filter(id, filters)
        states = _states(change, where)
        with self._repositories() as repository:
            return repository.jobs.count(where, states)

    get_async = asynchronous(get)
    list_async = asynchronous(list)
    cancel_async = asynchronous(cancel)
    retry_async = asynchronous(retry)
    purge_async = asynchronous(purge)

    def _change(
        self, change: Change, id: JobRef | None, filters: Filters, session: Any, progress: Progress | None
    ) -> int:
        where, changed, after = job_filter(id, filters), 0, 0
        states = _states(change, where)
        with self._repositories(session) as repository:
            jobs = repository.jobs
            apply = {"cancel": jobs.cancel, "retry": jobs.replay, "purge": jobs.purge}[change]
            while ids := jobs.ids(where, states, after, _BATCH):
                changed, after = changed + apply(ids, pinned(self._clock)), ids[-1]
                repository.notifications.send(Wake.SURVEY)
                if progress:
                    progress(changed)
            if not changed and where.id is not None and jobs.state(where.id) is None:
                raise _missing(where.id)
        return changed

    def _if_ended(self, id: int) -> QueuedJob | None:
        with self._repositories() as repository:
            state = repository.jobs.state(id)
            if state is None:
                raise _missing(id)
            job = None if state in CANCELLABLE else repository.jobs.get(id)
        return job if job and job.state not in CANCELLABLE else None


def job_filter(id: JobRef | None, filters: Filters) -> JobFilter:
    checked: dict[str, Any] = {"id": None if id is None else _number(id)}
    for name, value in dict[str, Any](filters).items():
        if name not in Filters.__annotations__:
            raise InvalidArgument(
                f"Jobs have no filter {name!r}.{did_you_mean(name, Filters.__annotations__)}"
            )
        if value is None:
            continue
        if name == "state":
            checked[name] = check_choice(name, value, JobState).value
        else:
            checked[name] = as_utc(name, value) if name in ("since", "until") else optional_label(name, value)
    return JobFilter(**checked)


def _states(change: Change, where: JobFilter) -> tuple[JobState, ...]:
    if where == JobFilter():
        raise InvalidArgument(f"Say which jobs to {change}: give an id, or a filter such as the state.")
    states: tuple[JobState, ...] = {"cancel": CANCELLABLE, "retry": REPLAYABLE, "purge": PURGEABLE}[change]
    if where.state is not None and where.state not in states:
        raise InvalidArgument(
            f"Cannot {change} {where.state} jobs, only those that are {' or '.join(states)}."
        )
    if where.id is not None or where.state is not None:
        return states
    spared = {"cancel": None, "retry": JobState.CANCELLED, "purge": JobState.DEAD}[change]
    return tuple(state for state in states if state is not spared)


def _number(id: JobRef) -> int:
    number = getattr(id, "id", id)
    if isinstance(number, bool) or not isinstance(number, int) or not 0 <= number < 2**63:
        raise InvalidArgument(f"A queued job's id is the number that enqueue returned, not {id!r}.")
    return number


def _missing(id: int) -> NotFound:
    return NotFound(
        f"There is no queued job {id}. Its transaction may not have committed, or it has been pruned."
    )


def _pauses(id: int, timeout: Duration | None) -> Iterator[float]:
    limit = optional_seconds("timeout", timeout, zero=True)
    deadline = time.monotonic() + (math.inf if limit is None else limit)

    def growing() -> Iterator[float]:
        pause = 0.005
        while (left := deadline - time.monotonic()) > 0:
            yield min(pause, left)
            pause = min(pause * 1.5, 0.25)
        raise WaitTimeout(f"Queued job {id} has not ended after {limit:g} s. Is a worker running?")

    return growing()

"""The poll: one read that tells a worker what there is to do, and when to wake."""

from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Executable, exists, func, select

from motir.domain.states import JobState, Stage
from motir.repository.scans import ready_queues
from motir.repository.sql import (
    BIGINT,
    NOW,
    Expression,
    Query,
    Subject,
    first,
    in_state,
    leases,
    param,
    paused_queues,
    pending_at,
    queue,
    schedules,
    word,
)


class Survey(NamedTuple):
    """`held` has [id, token, cancel_requested] for each row that runs under this worker's lease."""

    database_time: datetime
    ready_queues: list[str] | None
    next_run_at: datetime | None
    first_fire_at: datetime | None
    next_fire_at: datetime | None
    awaits_turn: bool
    awaits_limit: bool
    lapsed_lease: bool
    held: list[list[Any]] | None


def _least(value: Expression, *where: Expression) -> Query:
    """Ordered, so that it is one index probe whatever the statistics say."""
    return select(value).where(*where).order_by(value).limit(word(1))


@cache
def _survey() -> Executable:
    job, schedule = queue.c, schedules.c
    walk = ready_queues()
    open_queue = ~exists().where(paused_queues.c.name == walk.c.name)

    mine = select(job.id, job.token, job.cancel_requested).where(
        in_state(queue, JobState.RUNNING), job.worker_id == param("worker_id", BIGINT)
    )
    held = first(mine, word(2**31 - 1)).subquery("held")
    active = schedule.paused_at.is_(None)
    # The bound excludes nothing. Without it, a table with no statistics gets its whole backlog sorted.
    limited = pending_at(queue, Stage.LIMIT), job.job_id > word("")
    return select(
        func.clock_timestamp(),
        select(func.json_agg(walk.c.name)).where(walk.c.name.is_not(None), open_queue).scalar_subquery(),
        _least(job.run_at, pending_at(queue, Stage.TIME)).scalar_subquery(),
        _least(schedule.next_fire_at, active).scalar_subquery(),
        _least(schedule.next_fire_at, active, schedule.next_fire_at > NOW).scalar_subquery(),
        _least(job.schedule_id, pending_at(queue, Stage.TURN)).scalar_subquery().is_not(None),
        _least(job.job_id, *limited).scalar_subquery().is_not(None),
        exists().where(leases.c.expires_at < NOW),
        select(func.json_agg(func.json_build_array(*held.c))).scalar_subquery(),
    )


_TIME = select(func.clock_timestamp())


class Surveying(Subject):
    """Reads that change nothing."""

    def survey(self, worker_id: int, now: datetime | None) -> Survey:
        return Survey._make(self._run(_survey(), worker_id=worker_id, now=now).one())

    def database_time(self) -> datetime:
        time: datetime = self._run(_TIME).scalar_one()
        return time

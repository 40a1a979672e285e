"""What health is judged on."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Subquery, cast, exists, false, func, select, true, union_all

from motir.domain.health import Evidence, UnclaimedBacklog
from motir.domain.results import SCHEDULED
from motir.domain.states import JobState, RunStatus, Stage
from motir.repository.scans import MOST, bounded, ready_in_each_queue, waiting
from motir.repository.sql import (
    INT,
    NOW,
    TEXT,
    TIME,
    Expression,
    Query,
    Subject,
    among,
    array_literal,
    batch,
    in_state,
    known_jobs,
    leases,
    ledger,
    param,
    paused_queues,
    queue,
    schedules,
    word,
)

_UNBOUNDED = 2**62


@cache
def _evidence() -> Query:
    """Four index probes for each schedule, whatever the size of the ledger."""
    schedule, run, job = schedules.c, ledger.c, queue.c

    def last_run(name: str, *where: Expression) -> Any:
        rows = select(run.started_at, run.finished_at, run.scheduled_for)
        rows = rows.where(run.event_name == word(SCHEDULED) + schedule.id, *where)
        return rows.order_by(run.started_at.desc()).limit(word(1)).lateral(name)

    def last_fire(name: str, *states: JobState) -> Any:
        rows = select(job.scheduled_for, job.state).where(
            job.schedule_id == schedule.id, job.scheduled_for >= schedule.created_at, in_state(queue, *states)
        )
        return rows.order_by(job.scheduled_for.desc()).limit(word(1)).lateral(name)

    started, success = last_run("started"), last_run("success", run.status == word(RunStatus.SUCCEEDED))
    ended, done = last_fire("ended", JobState.SUCCEEDED, JobState.DEAD), last_fire("done", JobState.SUCCEEDED)
    running = (
        select(job.schedule_id, func.max(job.started_at).label("started_at"))
        .where(in_state(queue, JobState.RUNNING))
        .group_by(job.schedule_id)
        .subquery("running")
    )
    source = schedules.outerjoin(known_jobs, known_jobs.c.job_id == schedule.job_id)
    source = source.outerjoin(running, running.c.schedule_id == schedule.id)
    for probe in (started, success, ended, done):
        source = source.outerjoin(probe, true())
    return select(
        *(schedule[name] for name in ("id", "job_id", "cron", "timezone", "jitter", "deadline")),
        schedule.paused_at.is_not(None),
        func.coalesce(known_jobs.c.routed, true()),
        schedule.created_at,
        func.greatest(schedule.active_since, known_jobs.c.unrouted_at),
        func.greatest(started.c.started_at, running.c.started_at),
        success.c.finished_at,
        func.greatest(done.c.scheduled_for, func.coalesce(success.c.scheduled_for, success.c.started_at)),
        func.coalesce(ended.c.state == word(JobState.DEAD), false()),
    ).select_from(source)


@cache
def _unclaimed() -> Query:
    job = queue.c
    columns, long_due = [job.queue, job.job_id, job.run_at], job.run_at < param("due_before", TIME)

    def counted(rows: Subquery, *scan: Expression) -> Query:
        return select(
            rows.c.queue,
            rows.c.job_id,
            func.count().label("jobs"),
            func.min(rows.c.run_at).label("oldest"),
            (func.sum(func.count()).over(partition_by=scan or None) >= MOST).label("capped"),
        ).group_by(rows.c.queue, rows.c.job_id)

    ready = ready_in_each_queue(columns, long_due)
    held = [bounded(waiting(stage, columns, long_due)) for stage in Stage if stage is not Stage.READY]
    group = union_all(counted(ready, ready.c.queue), *map(counted, held)).subquery().c
    served = exists().where(
        leases.c.expires_at > NOW,
        leases.c.job_ids.has_key(group.job_id),
        leases.c.queues.is_(None) | leases.c.queues.has_key(group.queue),
    )
    paused = exists().where(paused_queues.c.name == group.queue)
    oldest = func.min(group.oldest)
    jobs, capped = cast(func.sum(group.jobs), INT), func.bool_or(group.capped)
    totals = select(~served & ~paused, group.queue, group.job_id, jobs, oldest, capped)
    return totals.group_by(group.queue, group.job_id).order_by(oldest)


class HealthEvidence(Subject):
    """Reads that need no live worker."""

    def of_schedules(self, ids: Collection[str] | None = None) -> list[Evidence]:
        """In order of id; all schedules unless some are named."""
        statement = _evidence().order_by(schedules.c.id)
        if ids is not None:
            statement = statement.where(among(schedules.c.id, select(batch("wanted", {"ids": TEXT}))))
        return [Evidence._make(row) for row in self._run(statement, ids=array_literal(ids or ())).all()]

    def of_schedules_after(self, id: str, count: int) -> list[Evidence]:
        """The next `count` in order of id."""
        own = schedules.alias().c
        page = select(own.id).where(own.id > param("after")).order_by(own.id).limit(word(count))
        statement = _evidence().where(among(schedules.c.id, page)).order_by(schedules.c.id)
        return [Evidence._make(row) for row in self._run(statement, after=id).all()]

    def unclaimed(self, due_before: datetime, now: datetime) -> list[UnclaimedBacklog]:
        """Every one, at the cost of reading every job that was due by then."""
        return self.unclaimed_among(_UNBOUNDED, due_before, now)[0]

    def unclaimed_among(
        self, most: int, due_before: datetime, now: datetime
    ) -> tuple[list[UnclaimedBacklog], bool]:
        """Those among the first `most` jobs of each queue, and whether any queue may hold more."""
        rows = self._run(_unclaimed(), due_before=due_before, now=now, most=most).all()
        return [UnclaimedBacklog(*row[1:]) for row in rows if row[0]], any(row[-1] for row in rows)

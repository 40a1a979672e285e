"""Deleting finished work."""

from datetime import datetime
from functools import cache

from sqlalchemy import Executable, case, delete, exists, func, select
from sqlalchemy.sql.expression import CTE

from motir.domain.states import JobState, RunStatus
from motir.repository.sql import (
    BIGINT,
    FLOAT,
    NOW,
    Query,
    Subject,
    among,
    drops,
    in_state,
    ledger,
    param,
    queue,
    schedules,
    seconds,
    word,
)

PAGE = 1000

_CUTOFF = NOW - seconds(param("retention", FLOAT))


def delete_with_runs(ids: Query) -> Query:
    """Deletes these jobs and their ledger rows, and counts the jobs."""
    gone: CTE = delete(queue).where(among(queue.c.id, ids)).returning(queue.c.id).cte("gone")
    runs = delete(ledger).where(among(ledger.c.job_queue_id, select(gone.c.id))).cte("runs")
    return select(func.count()).select_from(gone).add_cte(runs)


@cache
def _prune() -> Executable:
    # Ids rise with time, so walking the primary key spares every finished job an index entry.
    walk = select(queue.c.id, queue.c.created_at).where(queue.c.id > param("after", BIGINT))
    page = walk.order_by(queue.c.id).limit(word(PAGE)).cte("page")
    row, later = queue.alias("old"), queue.alias("later")
    job = row.c
    later_fire = select(later.c.id).where(
        later.c.schedule_id == job.schedule_id,
        later.c.scheduled_for > job.scheduled_for,
        in_state(later, JobState.SUCCEEDED),
    )
    later_run = select(ledger.c.id).where(
        ledger.c.event_name == job.event_name,
        ledger.c.started_at > job.finished_at,
        ledger.c.status == word(RunStatus.SUCCEEDED),
    )
    # Health needs a schedule's last success and all that came after it.
    superseded = case(
        (job.schedule_id.is_(None), word(1)),
        (~exists().where(schedules.c.id == job.schedule_id), word(1)),
        (
            job.scheduled_for.is_(None),
            later_run.order_by(ledger.c.started_at).limit(word(1)).scalar_subquery(),
        ),
        else_=later_fire.order_by(later.c.scheduled_for).limit(word(1)).scalar_subquery(),
    )
    guards_key = (
        job.holds_key & in_state(row, JobState.SUCCEEDED) & (job.finished_at + seconds(job.key_ttl) > NOW)
    )
    old = select(job.id).where(
        among(job.id, select(page.c.id)),
        in_state(row, JobState.SUCCEEDED, JobState.CANCELLED),
        job.finished_at < _CUTOFF,
        ~guards_key,
        superseded.is_not(None),
    )
    more = (func.count() == word(PAGE)) & func.bool_or(page.c.created_at < _CUTOFF)
    last_id = select(case((more, func.max(page.c.id)))).scalar_subquery()
    return delete_with_runs(old.with_for_update(skip_locked=True)).add_columns(last_id)


@cache
def _prune_drops() -> Executable:
    oldest = select(drops.c.id).order_by(drops.c.id).limit(word(PAGE)).correlate(None)
    return delete(drops).where(among(drops.c.id, oldest), drops.c.recorded_at < _CUTOFF)


class Pruning(Subject):
    """Retention, a page at a time."""

    def jobs(self, after: int, retention: float, now: datetime | None) -> int | None:
        """Returns the id after which the next page starts, or None when no later row can be old enough."""
        last_id: int | None = self._run(_prune(), after=after, retention=retention, now=now).one()[1]
        return last_id

    def drop_records(self, retention: float, now: datetime | None) -> int:
        return self._run(_prune_drops(), retention=retention, now=now).rowcount

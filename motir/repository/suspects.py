"""Which schedules may be unhealthy, found without looking at the runs of the others.

A suspect's cursor is behind, its last fire was dropped, or a fire that no later success covers is
unfinished, dead or cancelled. Others can be overdue too, as after a purge, so this never proves health.
"""

from datetime import datetime

from sqlalchemy import case, func, select

from motir.domain.states import JobState, Stage
from motir.repository.scans import MOST, bounded, given_up, waiting
from motir.repository.sql import (
    BIGINT,
    NOW,
    Expression,
    Query,
    Subject,
    in_state,
    known_jobs,
    param,
    queue,
    schedules,
    word,
)

_job, _schedule = queue.c, schedules.c
_WANTED = param("wanted", BIGINT)
_JUDGED = _schedule.paused_at.is_(None) & _schedule.job_id.not_in(
    select(known_jobs.c.job_id).where(~known_jobs.c.routed)
)


def _unmet(schedule_id: Expression, fire: Expression) -> Expression:
    later = queue.alias()
    success = select(later.c.id).where(
        later.c.schedule_id == schedule_id, later.c.scheduled_for >= fire, in_state(later, JobState.SUCCEEDED)
    )
    return success.order_by(later.c.scheduled_for).limit(word(1)).scalar_subquery().is_(None)


def _behind() -> Query:
    dropped = (_schedule.last_scheduled_for > _schedule.active_since) & (
        _schedule.last_scheduled_for.is_distinct_from(_schedule.last_enqueued_for)
    )
    rows = select(_schedule.id).where(_JUDGED, (_schedule.next_fire_at <= NOW) | dropped)
    return rows.order_by(_schedule.next_fire_at, _schedule.id).limit(_WANTED)


def _owners(rows: Query) -> Query:
    """How many rows were read, and the schedules whose fires among them no success covers."""
    read = select(bounded(rows)).cte("read")
    fire = func.max(read.c.scheduled_for).label("fire")
    newest = select(read.c.schedule_id, fire).where(read.c.scheduled_for.is_not(None))
    own = newest.group_by(read.c.schedule_id).order_by(fire).offset(word(0)).subquery()
    judged = select(_schedule.id).where(_schedule.id == own.c.schedule_id, _JUDGED).scalar_subquery()
    ids = select(own.c.schedule_id).where(_unmet(own.c.schedule_id, own.c.fire), judged.is_not(None))
    return select(func.count() >= MOST, func.array(ids.limit(_WANTED).scalar_subquery())).select_from(read)


class Suspects(Subject):
    """Candidates for `HealthEvidence.of_schedules`."""

    def totals(self) -> tuple[int, int]:
        """How many schedules there are, and how many of them have a deadline."""
        total, with_deadline = self._run(select(func.count(), func.count(_schedule.deadline))).one()
        return total, with_deadline

    def behind(self, now: datetime, wanted: int) -> list[str]:
        """Those that the schedules' own rows give away, longest behind first."""
        return list(self._run(_behind(), now=now, wanted=wanted).scalars())

    def with_open_fires(
        self, now: datetime, wanted: int, most: int, *, started: bool
    ) -> tuple[list[str], bool]:
        """Up to `wanted` from `most` rows of each index, and whether any index holds more than was read.

        `started` adds the fires that run or wait to be retried, which only a deadline minds.
        """
        columns = [_job.schedule_id, _job.scheduled_for]
        scans = [
            given_up(JobState.DEAD, columns),
            waiting(Stage.TIME, columns, _job.run_at <= NOW),
            *(waiting(stage, columns) for stage in (Stage.READY, Stage.TURN, Stage.LIMIT)),
            given_up(JobState.CANCELLED, columns),
        ]
        if started:
            # Blanked and not filtered out, so that jobs which merely wait for their time count to the bound.
            retried = case((_job.started_at.is_not(None), _job.scheduled_for)).label("scheduled_for")
            scans.append(waiting(Stage.TIME, [_job.schedule_id, retried], _job.run_at > NOW))
            scans.append(select(*columns).where(in_state(queue, JobState.RUNNING)))
        results = [self._run(_owners(rows), now=now, wanted=wanted, most=most).one() for rows in scans]
        return [id for _, ids in results for id in ids], any(full for full, _ in results)

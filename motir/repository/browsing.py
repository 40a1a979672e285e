"""Finding schedules, their fires and queued jobs, a page at a time."""

from collections.abc import Collection
from dataclasses import fields

from sqlalchemy import false, func, literal, or_, select, true

from motir.domain.fire_history import FireRow, Trail
from motir.domain.planning import Drop
from motir.domain.records import JobFilter, QueuedJob
from motir.domain.schedule import Schedule
from motir.domain.states import DropReason, JobState, Stage
from motir.repository.job_records import matching
from motir.repository.scans import bounded, waiting
from motir.repository.schedule_store import views
from motir.repository.sql import (
    JSON,
    Expression,
    Query,
    Subject,
    among,
    drops,
    known_jobs,
    ledger,
    pending_at,
    queue,
    schedules,
    word,
)

_ERROR_HEAD = 400
_job, _schedule = queue.c, schedules.c
# A page of payloads could weigh many megabytes.
_LISTED = [
    literal({}, JSON) if field.name == "payload" else _job[field.name]
    for field in fields(QueuedJob)
    if field.name != "runs"
]


class Browsing(Subject):
    """Reads whose cost follows the page, not the table."""

    def schedules(self, text: str, after: str | None, limit: int) -> list[Schedule]:
        """In order of id, those whose id holds the text, in either case."""
        statement = views().where(_schedule.id > (after or ""))
        if text:
            statement = statement.where(_schedule.id.icontains(text, autoescape=True))
        return [Schedule(*row) for row in self._run(statement.order_by(_schedule.id).limit(limit))]

    def schedules_named(self, ids: Collection[str]) -> list[Schedule]:
        return [Schedule(*row) for row in self._run(views().where(_schedule.id.in_(ids)))]

    def trails(self, ids: Collection[str], count: int) -> list[Trail]:
        """With the newest `count` rows and dropped ranges of each."""
        wanted = _schedule.id.in_(ids)
        heads = select(
            *(_schedule[name] for name in Trail._fields[:7]),
            known_jobs.c.unrouted_at,
            func.coalesce(known_jobs.c.routed, true()),
        ).select_from(schedules.outerjoin(known_jobs, known_jobs.c.job_id == _schedule.job_id))
        trails = {row[0]: Trail._make((*row, [], [])) for row in self._run(heads.where(wanted))}

        def newest(rows: Query, by: Expression) -> Query:
            each = rows.where(by.is_not(None)).order_by(by.desc()).limit(count).lateral()
            both = select(_schedule.id, each).select_from(schedules.join(each, true()))
            return both.where(_schedule.id.in_(trails)).order_by(each.c[0].desc())

        expired = func.coalesce(_job.expires_at <= _job.finished_at, false())
        rows = select(_job.scheduled_for, _job.id, _job.state, _job.started_at, expired)
        for id, *row in self._run(newest(rows.where(_job.schedule_id == _schedule.id), _job.scheduled_for)):
            trails[id].rows.append(FireRow(*row))
        drop = drops.c
        ranges = select(drop.last_fire, drop.first_fire, drop.reason).where(drop.schedule_id == _schedule.id)
        for id, last, first, reason in self._run(newest(ranges, drop.last_fire)):
            trails[id].drops.append(Drop(first, last, DropReason(reason)))
        return list(trails.values())

    def jobs(
        self, where: JobFilter, before: int | None, limit: int, most: int
    ) -> tuple[list[QueuedJob], int | None]:
        """Newest first, and the id at which the search stopped, if it left older rows unread.

        A filter that no index serves is tried on `most` rows.
        """
        older = [] if before is None else [_job.id < before]
        statement = select(*_LISTED).where(*matching(where), *older)
        floor = None
        if where.state == JobState.PENDING and self._fewer_pending_than(most):
            pending = select(_job.id).where(or_(*(pending_at(queue, stage) for stage in Stage)))
            statement = statement.where(among(_job.id, pending.correlate(None)))
        elif not where.schedule_id and where.state in (None, JobState.PENDING, JobState.SUCCEEDED):
            top = self._run(select(func.max(_job.id)).where(*older)).scalar() or 0
            if self._run(select(func.max(_job.id)).where(_job.id <= top - most)).scalar():
                floor = top - most + 1
                statement = statement.where(_job.id >= floor)
        return [QueuedJob(*row) for row in self._run(statement.order_by(_job.id.desc()).limit(limit))], floor

    def last_errors(self, ids: Collection[int]) -> dict[int, str]:
        """The start of the error of each job's latest attempt, where it had one."""
        run = ledger.c
        statement = select(run.job_queue_id, func.left(run.error, _ERROR_HEAD)).where(
            run.job_queue_id.in_(ids)
        )
        latest = dict[int, str | None](tuple(row) for row in self._run(statement.order_by(run.id)))
        return {id: error for id, error in latest.items() if error}

    def _fewer_pending_than(self, most: int) -> bool:
        counts = [
            select(func.count()).select_from(bounded(waiting(stage, [word(1)]))).scalar_subquery()
            for stage in Stage
        ]
        return bool(sum(self._run(select(*counts), most=most).one()) < most)

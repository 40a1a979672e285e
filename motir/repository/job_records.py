"""Reading queued jobs, and what an operator may do to them."""

from dataclasses import asdict, fields
from datetime import datetime

from sqlalchemy import case, delete, false, func, null, select, update
from sqlalchemy.dialects.postgresql import insert

from motir.domain.records import JobFilter, QueuedJob, RunRecord
from motir.domain.states import JobState, Stage
from motir.repository.pruning import delete_with_runs
from motir.repository.sql import (
    NOW,
    Expression,
    Query,
    Subject,
    among,
    in_state,
    ledger,
    paused_queues,
    queue,
    word,
)

CANCELLABLE = (JobState.PENDING, JobState.RUNNING)
REPLAYABLE = (JobState.DEAD, JobState.CANCELLED)
PURGEABLE = (JobState.SUCCEEDED, JobState.DEAD, JobState.CANCELLED)

_JOBS = select(*(queue.c[field.name] for field in fields(QueuedJob) if field.name != "runs"))
_RUNS = select(*(ledger.c[field.name] for field in fields(RunRecord)))


def matching(where: JobFilter) -> list[Expression]:
    given = {name: value for name, value in asdict(where).items() if value is not None}
    bounds = {"since": queue.c.created_at.__ge__, "until": queue.c.created_at.__lt__}
    return [
        bounds[name](value) if name in bounds else queue.c[name] == value for name, value in given.items()
    ]


class JobRecords(Subject):
    """Each change takes ids from `ids`, and skips those whose state has moved on since."""

    def get(self, id: int) -> QueuedJob | None:
        row = self._run(_JOBS.where(queue.c.id == id)).first()
        if row is None:
            return None
        runs = self._run(_RUNS.where(ledger.c.job_queue_id == id).order_by(ledger.c.id))
        return QueuedJob(**row._mapping, runs=[RunRecord(*run) for run in runs])

    def state(self, id: int) -> str | None:
        state: str | None = self._run(select(queue.c.state).where(queue.c.id == id)).scalar()
        return state

    def page(self, where: JobFilter, before: int | None, limit: int | None) -> list[QueuedJob]:
        """Newest first."""
        statement = _JOBS.where(*matching(where)).order_by(queue.c.id.desc()).limit(limit)
        if before is not None:
            statement = statement.where(queue.c.id < before)
        return [QueuedJob(*row) for row in self._run(statement)]

    def count(self, where: JobFilter, states: tuple[JobState, ...]) -> int:
        statement = select(func.count()).select_from(queue).where(*matching(where), in_state(queue, *states))
        return int(self._run(statement).scalar_one())

    def ids(self, where: JobFilter, states: tuple[JobState, ...], after: int, limit: int) -> list[int]:
        """Oldest first."""
        statement = select(queue.c.id).where(*matching(where), in_state(queue, *states), queue.c.id > after)
        return list(self._run(statement.order_by(queue.c.id).limit(limit)).scalars())

    def cancel(self, ids: list[int], now: datetime | None) -> int:
        """A pending job is cancelled at once. A running one is flagged, for its worker to stop."""
        pending = in_state(queue, JobState.PENDING)
        statement = update(queue).where(among(queue.c.id, _still(ids, CANCELLABLE)))
        statement = statement.values(
            state=case((pending, word(JobState.CANCELLED)), else_=queue.c.state),
            finished_at=case((pending, NOW)),
            cancel_requested=~pending,
        )
        return self._run(statement, now=now).rowcount

    def replay(self, ids: list[int], now: datetime | None) -> int:
        """Back to pending with all its attempts. The ledger keeps the earlier ones."""
        statement = update(queue).where(among(queue.c.id, _still(ids, REPLAYABLE)))
        statement = statement.values(
            state=word(JobState.PENDING),
            stage=word(Stage.TIME),
            attempts=word(0),
            run_at=NOW,
            finished_at=null(),
            expires_at=null(),
            unfit_since=null(),
            cancel_requested=false(),
        )
        return self._run(statement, now=now).rowcount

    def purge(self, ids: list[int], now: datetime | None) -> int:
        return int(self._run(delete_with_runs(_still(ids, PURGEABLE))).scalar_one())

    def pause_queue(self, name: str, now: datetime | None) -> None:
        self._run(insert(paused_queues).values(name=name, paused_at=NOW).on_conflict_do_nothing(), now=now)

    def resume_queue(self, name: str) -> None:
        self._run(delete(paused_queues).where(paused_queues.c.name == name))

    def paused_queues(self) -> list[str]:
        return list(self._run(select(paused_queues.c.name).order_by(paused_queues.c.name)).scalars())


def _still(ids: list[int], states: tuple[JobState, ...]) -> Query:
    row = queue.alias()
    return (
        select(row.c.id).where(row.c.id.in_(ids), in_state(row, *states)).order_by(row.c.id).with_for_update()
    )

"""factory-boy factories for the three models.

`Factory(app=app)` commits the row, `Factory(session=session)` flushes it in that session's transaction,
and `Factory.build()` saves nothing.
"""

# factory-boy's declarations have no annotations.
# mypy: allow-untyped-calls

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from factory.alchemy import SQLAlchemyModelFactory
from factory.declarations import LazyAttribute, LazyFunction, Sequence
from sqlalchemy.orm import Session

from motir.domain.errors import InvalidArgument
from motir.domain.states import JobState, RunStatus
from motir.models import JobQueue, JobRun, ScheduledJobDefinition

if TYPE_CHECKING:
    from motir.app.application import App

_JOB_ID = "test.job"
# Far above the ids of real rows, so that a run without a job joins none by accident.
_NO_SUCH_JOB = 10**15
_UNFINISHED = (JobState.PENDING, JobState.RUNNING)


def _now(row: Any) -> datetime:
    app: App | None = getattr(row, "app", None)
    return app.clock.now() if app else datetime.now(UTC)


class _RowFactory(SQLAlchemyModelFactory):
    class Meta:
        abstract = True
        sqlalchemy_session_persistence = "flush"

    @classmethod
    def _create(
        cls, model_class: Any, *, app: "App | None" = None, session: Session | None = None, **columns: Any
    ) -> Any:
        if app is not None:
            with app.session() as own:
                row = cls._create(model_class, session=own, **columns)
                own.refresh(row)
                own.expunge(row)
                own.commit()
            return row
        session = session or cls._meta.sqlalchemy_session  # type: ignore[attr-defined]
        if session is None:
            raise InvalidArgument(f"{cls.__name__} needs somewhere to save the row. Pass app= or session=.")
        return cls._save(model_class, session, (), columns)


class JobQueueFactory(_RowFactory):
    """A pending job, due now. Other columns follow `state`, `scheduled_for` and `run_at` unless given."""

    class Meta:
        model = JobQueue

    job_id = _JOB_ID
    state = JobState.PENDING.value
    queue = "default"
    priority = 0
    max_attempts = 3
    payload = LazyFunction(dict)
    scheduled_for = None
    schedule_id = LazyAttribute(lambda row: row.scheduled_for and row.job_id)
    event_name = LazyAttribute(lambda row: row.schedule_id and f"scheduled.{row.schedule_id}")
    run_at = LazyAttribute(lambda row: row.scheduled_for or _now(row))
    created_at = LazyAttribute(lambda row: row.run_at)
    attempts = LazyAttribute(lambda row: int(row.state not in (JobState.PENDING, JobState.CANCELLED)))
    started_at = LazyAttribute(lambda row: row.run_at if row.attempts else None)
    finished_at = LazyAttribute(lambda row: None if row.state in _UNFINISHED else row.run_at)
    # With a token and no live worker, a running row is reaped as a real one would be.
    token = LazyAttribute(lambda row: 1 if row.state == JobState.RUNNING else None)


class JobRunFactory(_RowFactory):
    """A successful first attempt. With `job=`, a saved JobQueue row, it is an attempt of that job."""

    class Meta:
        model = JobRun

    class Params:
        job = None
        orphan_id = Sequence(lambda n: _NO_SUCH_JOB + n)

    job_queue_id = LazyAttribute(lambda run: run.job.id if run.job else run.orphan_id)
    job_id = LazyAttribute(lambda run: run.job.job_id if run.job else _JOB_ID)
    event_name = LazyAttribute(lambda run: run.job and run.job.event_name)
    scheduled_for = LazyAttribute(lambda run: run.job and run.job.scheduled_for)
    attempt = 1
    status = RunStatus.SUCCEEDED.value
    started_at = LazyAttribute(lambda run: run.job.run_at if run.job else _now(run))
    finished_at = LazyAttribute(lambda run: run.started_at)


class ScheduledJobDefinitionFactory(_RowFactory):
    """An hourly run-time schedule that no tick has planned yet."""

    class Meta:
        model = ScheduledJobDefinition

    id = Sequence(lambda n: f"test.schedule.{n}")
    job_id = _JOB_ID
    cron = "0 * * * *"
    timezone = "UTC"
    catch_up = "latest"

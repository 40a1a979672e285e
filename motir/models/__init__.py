"""The tables, as SQLAlchemy declarative models."""

from motir.models.base import SCHEMA, Base
from motir.models.fleet import Gate, KnownJob, PausedQueue, WorkerLease
from motir.models.job_queue import JobQueue
from motir.models.job_run import JobRun
from motir.models.schedules import DroppedFires, ScheduledJobDefinition, ScheduleVersion

__all__ = [
    "SCHEMA",
    "Base",
    "DroppedFires",
    "Gate",
    "JobQueue",
    "JobRun",
    "KnownJob",
    "PausedQueue",
    "ScheduleVersion",
    "ScheduledJobDefinition",
    "WorkerLease",
]

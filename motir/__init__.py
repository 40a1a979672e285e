"""Cron for applications that run on several machines, with the job queue under it, in PostgreSQL.

Names load when they are first used, so that `motir --help` and a worker's child processes start
without SQLAlchemy. The imports below tell type checkers the same.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "app.application": "App",
    "app.job": "Job",
    "domain.clock": "Clock",
    "domain.cron": "Cron",
    "domain.emitter": "CronEmitter Deployment",
    "domain.errors": (
        "AppLoadError DatabaseNotConfigured DatabaseUnavailable DuplicateJob EmptyRegistryError "
        "InvalidArgument "
        "InvalidCron InvalidPayload MotirError NotFound RoutingNotConfigured SchemaOutOfDate WaitTimeout"
    ),
    "domain.health": "Health HealthEntry ScheduleStatus UnclaimedBacklog",
    "domain.records": "QueuedJob RunRecord",
    "domain.registry": "Registry",
    "domain.results": "AlreadyQueued Enqueued Tick TickResult",
    "domain.retry": "Abort Retry",
    "domain.routing": "route_all routed_to_engine",
    "domain.run": "Run current_run",
    "domain.schedule": "Schedule",
    "domain.states": "DropReason JobState RunStatus",
    "models": "JobQueue JobRun ScheduledJobDefinition",
    "repository.job_queue": "JobQueueRepository",
    "repository.migrating": "downgrade_schema outside_schema upgrade_schema",
    "services.scheduler": "SchedulerService",
    "worker.worker": "Worker",
}

if TYPE_CHECKING:
    from motir.app.application import App as App
    from motir.app.job import Job as Job
    from motir.domain.clock import Clock as Clock
    from motir.domain.cron import Cron as Cron
    from motir.domain.emitter import CronEmitter as CronEmitter
    from motir.domain.emitter import Deployment as Deployment
    from motir.domain.errors import AppLoadError as AppLoadError
    from motir.domain.errors import DatabaseNotConfigured as DatabaseNotConfigured
    from motir.domain.errors import DatabaseUnavailable as DatabaseUnavailable
    from motir.domain.errors import DuplicateJob as DuplicateJob
    from motir.domain.errors import EmptyRegistryError as EmptyRegistryError
    from motir.domain.errors import InvalidArgument as InvalidArgument
    from motir.domain.errors import InvalidCron as InvalidCron
    from motir.domain.errors import InvalidPayload as InvalidPayload
    from motir.domain.errors import MotirError as MotirError
    from motir.domain.errors import NotFound as NotFound
    from motir.domain.errors import RoutingNotConfigured as RoutingNotConfigured
    from motir.domain.errors import SchemaOutOfDate as SchemaOutOfDate
    from motir.domain.errors import WaitTimeout as WaitTimeout
    from motir.domain.health import Health as Health
    from motir.domain.health import HealthEntry as HealthEntry
    from motir.domain.health import ScheduleStatus as ScheduleStatus
    from motir.domain.health import UnclaimedBacklog as UnclaimedBacklog
    from motir.domain.records import QueuedJob as QueuedJob
    from motir.domain.records import RunRecord as RunRecord
    from motir.domain.registry import Registry as Registry
    from motir.domain.results import AlreadyQueued as AlreadyQueued
    from motir.domain.results import Enqueued as Enqueued
    from motir.domain.results import Tick as Tick
    from motir.domain.results import TickResult as TickResult
    from motir.domain.retry import Abort as Abort
    from motir.domain.retry import Retry as Retry
    from motir.domain.routing import route_all as route_all
    from motir.domain.routing import routed_to_engine as routed_to_engine
    from motir.domain.run import Run as Run
    from motir.domain.run import current_run as current_run
    from motir.domain.schedule import Schedule as Schedule
    from motir.domain.states import DropReason as DropReason
    from motir.domain.states import JobState as JobState
    from motir.domain.states import RunStatus as RunStatus
    from motir.models import JobQueue as JobQueue
    from motir.models import JobRun as JobRun
    from motir.models import ScheduledJobDefinition as ScheduledJobDefinition
    from motir.repository.job_queue import JobQueueRepository as JobQueueRepository
    from motir.repository.migrating import downgrade_schema as downgrade_schema
    from motir.repository.migrating import outside_schema as outside_schema
    from motir.repository.migrating import upgrade_schema as upgrade_schema
    from motir.services.scheduler import SchedulerService as SchedulerService
    from motir.worker.worker import Worker as Worker
else:
    _MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name == "testing":
            return import_module("motir.testing")
        if name not in _MODULES:
            raise AttributeError(f"module 'motir' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"motir.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__

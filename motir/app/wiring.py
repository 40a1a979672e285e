"""The services of one app. This is where SQLAlchemy is first imported, at the first use of the database."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any

from motir.domain.clock import Clock
from motir.domain.errors import DatabaseNotConfigured
from motir.domain.registry import Registry
from motir.embedded import find_url
from motir.repository.database import Database, callers_repository
from motir.repository.job_queue import JobQueueRepository, SyncSession
from motir.services.enqueuer import Enqueuer
from motir.services.jobs import Jobs
from motir.services.queues import Queues
from motir.services.schedules import Schedules
from motir.services.timekeeping import DatabaseClock

DEV_DIRECTORY = ".motir"


class Wiring:
    """Building it connects to nothing, and needs no URL yet."""

    def __init__(
        self,
        target: Any,
        schema: str,
        registry: Registry,
        clock: Clock | None,
        notify: bool,
        trace_context: Callable[[], str | None],
    ) -> None:
        self._target = target
        self._schema = schema
        self._database: Database | None = None
        self.clock = clock or DatabaseClock(self._database_time)
        self.enqueuer = Enqueuer(self.repository, self.clock, trace_context, notify=notify)
        self.schedules = Schedules(self.repository, registry, self.clock)
        self.jobs = Jobs(self.repository, self.clock)
        self.queues = Queues(self.repository, self.clock)

    def database(self) -> Database:
        if self._database is None:
            self._database = Database(default_url() if self._target is None else self._target, self._schema)
        return self._database

    def repository(
        self, session: SyncSession | None = None, *, atomic: bool = False
    ) -> AbstractContextManager[JobQueueRepository]:
        if session is None:
            return self.database().repository(atomic=atomic)
        return callers_repository(session, self._schema)

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _database_time(self) -> datetime:
        with self.database().repository() as repository:
            return repository.surveying.database_time()


def default_url() -> str:
    """Never a new database: a worker that lost its URL must not run happily against an empty one."""
    url = os.environ.get("DATABASE_URL") or find_url(Path.cwd() / DEV_DIRECTORY)
    if url is None:
        raise DatabaseNotConfigured(
            "There is no database to use. Set DATABASE_URL, "
            "or run `motir dev` in this directory for a private one."
        )
    return url

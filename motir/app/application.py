"""The app: a registry of jobs, wired to one schema of one database."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack

from motir.app.job import Job
from motir.app.source import IN_CHILD, Source
from motir.domain.bounds import Label, check_name, check_schema
from motir.domain.clock import Clock, Duration, as_utc
from motir.domain.enqueue_options import job_row, options_row
from motir.domain.errors import InvalidArgument, RoutingNotConfigured
from motir.domain.job_spec import JobSpec, check_event
from motir.domain.registry import Registry
from motir.domain.results import EnqueueResult
from motir.domain.retry import DEFAULT_BACKOFF, Backoff
from motir.domain.routing import Routing, is_configured, routed_to_engine
from motir.domain.run import Run
from motir.domain.schedule import Rules
from motir.services.asynchronous import asynchronous
from motir.worker.options import WorkerOptions, WorkerSettings

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine
    from sqlalchemy.orm import Session

    from motir.app.crontabs import Crontabs
    from motir.app.wiring import Wiring
    from motir.domain.health import Health
    from motir.repository.database import Database
    from motir.repository.job_queue import JobQueueRepository
    from motir.services.jobs import Jobs
    from motir.services.queues import Queues
    from motir.services.scheduler import SchedulerService
    from motir.services.schedules import Schedules
    from motir.worker.worker import Worker

P = ParamSpec("P")
R = TypeVar("R")
Hook = TypeVar("Hook", bound=Callable[[], Any])
Around = TypeVar("Around", bound=Callable[[Run], Any])


class App:
    """Connects at first use, never at import, and is safe across `fork`. `url` defaults to DATABASE_URL.

    Database code is imported where it is used, so that a process which only runs handlers never loads it.
    """

    def __init__(
        self,
        url: "str | URL | Engine | None" = None,
        *,
        routing: Routing | None = None,
        clock: Clock | None = None,
        schema: str = "motir",
        require_schedules: bool = True,
        notify: bool = True,
    ) -> None:
        if routing is not None and (not callable(routing) or inspect.iscoroutinefunction(routing)):
            raise InvalidArgument(
                f"routing must be a sync function of a job's id, such as motir.route_all, not {routing!r}."
            )
        self.registry = Registry()
        self.routing = routing
        self.schema = check_schema(schema)
        self.require_schedules = require_schedules
        #: Returns the W3C traceparent to store with each enqueued job.
        self.trace_context: Callable[[], str | None] = lambda: None
        self._target, self._clock, self._notify = url, clock, notify
        self._wiring: Wiring | None = None
        self._crontabs: Crontabs | None = None

    def job(
        self,
        id: str,
        *,
        cron: str | None = None,
        timezone: str = "UTC",
        catch_up: str | None = None,
        overlap: str = "allow",
        jitter: Duration | None = None,
        max_delay: Duration | None = None,
        deadline: Duration | None = None,
        max_attempts: int = 3,
        backoff: Backoff = DEFAULT_BACKOFF,
        timeout: Duration | None = None,
        queue: str = "default",
        priority: int = 0,
        on: str | Iterable[str] = (),
        concurrency: int | None = None,
        rate: tuple[int, Duration] | None = None,
        limit_key: str | None = None,
    ) -> Callable[[Callable[P, R]], Job[P, R]]:
        """Declare a `def` or `async def` as a job. With `cron`, it is also a schedule of the same id."""
        if callable(id):
            raise InvalidArgument('app.job needs an id, which outlives renames: @app.job("reports.daily").')
        check_name("A job's id", id)
        with _naming_job(id):
            rules = Rules.if_scheduled(cron, timezone, catch_up, overlap, jitter, max_delay, deadline)

        def declare(handler: Callable[P, R]) -> Job[P, R]:
            with _naming_job(id):
                spec = JobSpec.checked(
                    id,
                    self.registry.jobs[handler.id].handler if isinstance(handler, Job) else handler,
                    rules=rules,
                    max_attempts=max_attempts,
                    backoff=backoff,
                    timeout=timeout,
                    queue=queue,
                    priority=priority,
                    on=on,
                    concurrency=concurrency,
                    rate=rate,
                    limit_key=limit_key,
                )
            self.registry.add(spec)
            return Job(spec, lambda: self._wired.enqueuer)

        return declare

    def load_crontab(self, path: str | os.PathLike[str], *, system: bool = False) -> None:
        """Declare each line of a crontab file as a scheduled job. `system` expects a user column."""
        if not IN_CHILD.get():
            self.crontabs.load(path, system=system)

    def on_startup(self, hook: Hook) -> Hook:
        """Call it, sync or async, in each process that runs handlers, before the first."""
        self.registry.on_startup.append(hook)
        return hook

    def on_shutdown(self, hook: Hook) -> Hook:
        """Call it, sync or async, when such a process ends in good order."""
        self.registry.on_shutdown.append(hook)
        return hook

    def around_run(self, hook: Around) -> Around:
        """Wrap each run in `hook(run)`: a generator that yields once, or a context manager factory."""
        self.registry.add_around(hook)
        return hook

    def emit(
        self,
        name: str,
        data: Mapping[str, Any] | None = None,
        *,
        session: Any = None,
        key: Label | None = None,
        workspace_id: Label | None = None,
    ) -> list[EnqueueResult]:
        """Enqueue each routed job declared with `on=name`, all or none, with `data` as its arguments."""
        if not is_configured(self.routing):
            raise RoutingNotConfigured
        options, routed = options_row(key=key, workspace_id=workspace_id), self.routing or routed_to_engine
        specs = [spec for spec in self.registry.subscribers(check_event(name)) if routed(spec.id)]
        rows = [
            (job_row(spec.defaults, options), spec.signature.dump({} if data is None else data))
            for spec in specs
        ]
        return self._wired.enqueuer.emit(name, rows, session)

    emit_async = asynchronous(emit)

    @property
    def schedules(self) -> "Schedules":
        return self._wired.schedules

    @property
    def jobs(self) -> "Jobs":
        return self._wired.jobs

    @property
    def queues(self) -> "Queues":
        return self._wired.queues

    @property
    def clock(self) -> Clock:
        return self._wired.clock

    @property
    def database(self) -> "Database":
        """For motir's own command line, dashboard and test kit."""
        return self._wired.database()

    @property
    def crontabs(self) -> "Crontabs":
        """For motir's own child processes."""
        if self._crontabs is None:
            from motir.app.crontabs import Crontabs

            self._crontabs = Crontabs(self.registry)
        return self._crontabs

    def health(self, now: datetime | None = None) -> "Health":
        """Whether each schedule runs and each backlog is served. It needs no live worker."""
        from motir.services.health import check_health
        from motir.services.timekeeping import now_through

        with self.database.repository() as repository:
            return check_health(
                repository, now_through(repository, self.clock) if now is None else as_utc("now", now)
            )

    def migrate(self) -> None:
        """Create or upgrade motir's schema. Any number of callers may do so at once."""
        from motir.services.schema import migrate

        migrate(self.database)

    def session(self) -> "Session":
        """A session for querying the models in this app's schema."""
        return self.database.session()

    def repositories(self) -> AbstractContextManager["JobQueueRepository"]:
        """A repository in a transaction that commits on exit."""
        return self.database.repository(atomic=True)

    def scheduler(self) -> "SchedulerService":
        """A scheduler to `start()` and `tick()` yourself. A worker has its own."""
        from motir.services.scheduler import SchedulerService

        return SchedulerService(
            self.registry,
            self.repositories,
            self.clock,
            self.routing,
            require_schedules=self.require_schedules,
        )

    def worker(self, *, source: str | Source | None = None, **options: Unpack[WorkerSettings]) -> "Worker":
        """A worker that runs handlers in this process, or with `source` ("module:app") in child processes."""
        from motir.worker.worker import Worker

        options.setdefault("processes", int(source is not None))
        checked = WorkerOptions.checked(**options)
        if checked.processes and source is None:
            raise InvalidArgument('Child processes must import the app. Pass source="module:app" as well.')
        source = Source(source) if isinstance(source, str) else source
        lines = self._crontabs.hand_to_worker() if self._crontabs else b""
        return Worker(
            self._wired.database,
            self.registry,
            self.clock,
            self.routing,
            checked,
            launch=replace(source, crontab_lines=lines).launch() if source and checked.processes else None,
            require_schedules=self.require_schedules,
        )

    @contextmanager
    def override(
        self, *, url: "str | Engine | None" = None, schema: str | None = None, clock: Clock | None = None
    ) -> Iterator[None]:
        """Use another database, schema or clock inside the block, as tests and `motir dev` do."""
        before = self._target, self.schema, self._clock, self._wiring
        self._target, self._clock, self._wiring = url or self._target, clock or self._clock, None
        self.schema = check_schema(schema or self.schema)
        try:
            yield
        finally:
            self.close()
            self._target, self.schema, self._clock, self._wiring = before

    def close(self) -> None:
        """Close motir's own connections. They open again if the app is used."""
        if self._wiring:
            self._wiring.close()

    @property
    def _wired(self) -> "Wiring":
        if self._wiring is None:
            from motir.app.wiring import Wiring

            self._wiring = Wiring(
                self._target,
                self.schema,
                self.registry,
                self._clock,
                self._notify,
                lambda: self.trace_context(),
            )
        return self._wiring


@contextmanager
def _naming_job(id: str) -> Iterator[None]:
    try:
        yield
    except InvalidArgument as error:
        raise type(error)(f"Job {id!r}: {error}") from None

"""A worker's life: start, supervise the loop, drain."""

import asyncio
import logging
import math
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from time import monotonic
from typing import Self

from motir.domain.clock import Clock
from motir.domain.errors import EmptyRegistryError, InvalidArgument, MotirError, RoutingNotConfigured
from motir.domain.job_spec import JobSpec
from motir.domain.registry import Registry
from motir.domain.routing import Routing, is_configured
from motir.repository.database import Database
from motir.services import scheduler
from motir.worker.child import STOP_SIGNALS
from motir.worker.custody import Observer
from motir.worker.executor import Executor
from motir.worker.hosts import Launch
from motir.worker.listener import Listener
from motir.worker.loop import Abandoned, Loop
from motir.worker.options import WorkerOptions
from motir.worker.overseer import STOP_GRACE

log = logging.getLogger("motir.worker")

_WATCH_EVERY = 0.2
# A launcher that forwards the signal which its whole group received makes one signal arrive twice.
_ECHO = 0.02
# How long a drain waits for a database that does not answer: with outcomes to write, and with none.
_LAST_WRITES = 2.0
_FAREWELL = 0.4


class Worker:
    """Ticks, claims and runs jobs until it is stopped. It is also a context manager, sync or async."""

    def __init__(
        self,
        database: Callable[[], Database],
        registry: Registry,
        clock: Clock,
        routing: Routing | None,
        options: WorkerOptions,
        *,
        launch: Launch | None = None,
        require_schedules: bool = True,
    ) -> None:
        #: Each is called on the loop's thread with every batch of (claim, outcome, verdict) that is written.
        self.observers: list[Observer] = []
        self.options = options
        self._database, self._registry, self._clock, self._routing = database, registry, clock, routing
        self._launch = launch
        self._require_schedules = require_schedules
        self._loop: Loop | None = None
        self._executor: Executor | None = None
        self._drain_by: float | None = None
        self._error: BaseException | None = None
        self._running = threading.Event()
        self._thread: threading.Thread | None = None

    def run(self) -> None:
        """Work until `stop()`, SIGTERM or SIGINT, then drain. A second signal ends the drain's wait."""
        self._prepare()
        numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, lambda *_: self._request_drain()) for number in numbers}
        try:
            self._supervise()
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
        self._raise_error()

    def start(self) -> None:
        """Work in the background, and return once jobs can run. Signals are left to the caller."""
        self._prepare()
        self._thread = threading.Thread(target=self._supervise, name="motir-worker", daemon=True)
        self._thread.start()
        while self._thread.is_alive() and not self._running.wait(0.01):
            pass
        self._raise_error()

    def stop(self) -> None:
        """Drain. After `start()` it returns when the drain is over; under `run()`, at once."""
        if self._drain_by is None:
            self._request_drain()
        if self._thread:
            self._thread.join()
            self._raise_error()

    def seconds_since_progress(self) -> float:
        """The time since the loop last came round; infinite if it is not running."""
        return monotonic() - self._loop.progress_at if self._loop else math.inf

    def now(self) -> datetime:
        """For observers only: the time as the loop knows it, which opens no other connection."""
        return (self._loop.clock if self._loop else self._clock).now()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self.start)
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.stop)

    def _prepare(self) -> None:
        if self._executor is not None or (self._thread and self._thread.is_alive()):
            raise MotirError("This worker is already running. Make another with app.worker().")
        if not self._registry.jobs:
            raise EmptyRegistryError(
                "No job is registered: the module that declares the jobs was probably never imported. "
                "Import it before starting the worker. "
                "Even with require_schedules=False, a worker needs a job."
            )
        if self._require_schedules:
            scheduler.require_schedules(self._registry)
        if self._registry.schedules().keys() - self._registry.commands and not is_configured(self._routing):
            raise RoutingNotConfigured
        if not self._launch and (
            unsafe := [spec.id for spec in self._registry.jobs.values() if self._cannot_stop(spec)]
        ):
            raise InvalidArgument(
                f"Job {unsafe[0]!r} is sync and has a timeout, which only a child process can enforce. "
                "Run it under `motir worker`, make it async, or leave its queue out of this worker's queues."
            )
        self._drain_by = None
        self._running.clear()

    def _cannot_stop(self, spec: JobSpec) -> bool:
        return spec.needs_killing and spec.defaults.queue in (self.options.queues or [spec.defaults.queue])

    def _request_drain(self) -> None:
        now = monotonic()
        if self._drain_by is None:
            self._drain_by = now + self.options.drain_timeout
        elif now > self._drain_by - self.options.drain_timeout + _ECHO:
            self._drain_by = min(self._drain_by, now)
        self._pass_on_drain()

    def _pass_on_drain(self) -> None:
        loop, executor = self._loop, self._executor
        if loop and executor is not None and self._drain_by is not None:
            loop.drain_by = self._drain_by
            executor.pool.wake()

    def _supervise(self) -> None:
        """The loop has a thread of its own, because a blocked statement would keep signals from this one."""
        try:
            database = self._database()
            with ExitStack() as stack:
                self._executor = executor = Executor(self._registry, self.options, self._launch)
                stack.callback(executor.pool.close)
                self._loop = loop = Loop(
                    database,
                    self._registry,
                    self._clock,
                    self._routing,
                    self.options,
                    executor,
                    self.observers,
                )
                listener = Listener(
                    database.for_listening(self.options.listen_url),
                    loop.on_wake,
                    trusted=bool(self.options.listen_url),
                )
                stack.callback(listener.stop)
                self._pass_on_drain()
                thread = threading.Thread(
                    target=self._work, args=[loop, listener], name="motir-loop", daemon=True
                )
                thread.start()
                self._watch(thread, loop, listener, executor)
            self._error = self._error or executor.pool.failure
            if not self._error:
                log.info("Worker stopped")
        except BaseException as error:
            self._error = error
        finally:
            self._loop = self._executor = None
        if self._error and self._thread and self._running.is_set():
            # In the background, nobody else would hear of it before `stop()`.
            log.error("The worker has stopped: %s", self._error)

    def _work(self, loop: Loop, listener: Listener) -> None:
        try:
            loop.start()
            listener.start()
            loop.run()
        except Abandoned:
            pass
        except BaseException as error:
            if not loop.abandoned:
                self._error = error
        finally:
            loop.close()

    def _watch(self, thread: threading.Thread, loop: Loop, listener: Listener, executor: Executor) -> None:
        needed_at = monotonic()
        while thread.is_alive():
            thread.join(_WATCH_EVERY if self._running.is_set() and loop.drain_by is None else 0.02)
            if loop.started and executor.pool.ever_ready:
                self._running.set()
            for link in (*loop.links, listener.link):
                link.cut_if_overdue()
            now = monotonic()
            if loop.drain_by is None or not loop.custody.is_empty:
                needed_at = now
            if loop.drain_by is not None and now > min(
                loop.drain_by + STOP_GRACE + _LAST_WRITES, needed_at + _FAREWELL
            ):
                if not loop.custody.is_empty:
                    log.warning(
                        "The database does not answer. This worker's jobs run again once its lease has ended"
                    )
                loop.abandon()
                thread.join(0.1)
                return

    def _raise_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

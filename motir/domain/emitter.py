"""Cron for a host that keeps its own list of what is deployed. No database is involved."""

import inspect
import logging
import threading
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from motir.domain.bounds import check_name
from motir.domain.clock import Clock, SystemClock
from motir.domain.cron import Cron
from motir.domain.errors import InvalidArgument
from motir.domain.planning import plan
from motir.domain.results import Tick
from motir.domain.states import CatchUp

log = logging.getLogger("motir.emitter")

RESCAN_SECONDS = 1.0

Callback = TypeVar("Callback", bound=Callable[..., Any])


class Deployment(NamedTuple):
    """One entry of the host's list. A plain tuple in this order will do."""

    id: str
    cron: str
    timezone: str = "UTC"


class CronEmitter:
    """Calls `fire(tick)` at each fire of each listed deployment, one call at a time.

    It keeps no cursor: fires that pass while it is stopped, or inside a slow `fire`, are skipped.
    """

    def __init__(
        self,
        list_deployments: Callable[[], Iterable[tuple[str, str] | tuple[str, str, str]]],
        fire: Callable[[Tick], object],
        on_error: Callable[[Exception], object] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._list_deployments = _checked("list_deployments", list_deployments)
        self._fire = _checked("fire", fire)
        self._on_error = None if on_error is None else _checked("on_error", on_error)
        self._clock = clock or SystemClock()
        self._armed: dict[Deployment, datetime] = {}
        self._refused: set[str] = set()
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Arm what is listed now, then poll on a thread of its own until `stop()`."""
        with self._lock:
            if self._thread is None:
                self._stopped = threading.Event()
                self.poll()
                self._thread = threading.Thread(target=self._run, name="motir-emitter", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Disarm everything. No fire begins after this returns."""
        self._stopped.set()
        with self._lock:
            self._stopped.set()  # a start() that held the lock has made a new event
            self._armed, self._thread = {}, None

    def armed(self) -> list[Tick]:
        """Each deployment's next tick, soonest first."""
        ticks = [_tick(deployment, at) for deployment, at in self._armed.copy().items()]
        return sorted(ticks, key=lambda tick: (tick.scheduled_for, tick.schedule_id))

    def poll(self) -> list[Tick]:
        """Rescan the list and fire what is due. Returns the ticks that `fire` took without an error."""
        fired = []
        with self._lock:
            if self._stopped.is_set():
                return []
            try:
                self._rescan()
            except Exception as error:
                self._report(error, "the list of deployments")
            for deployment, at in sorted(self._armed.items(), key=lambda item: item[1]):
                if self._stopped.is_set() or at > self._clock.now():
                    break
                try:
                    self._fire(tick := _tick(deployment, at))
                    fired.append(tick)
                except Exception as error:
                    self._report(error, f"deployment {deployment.id!r}")
                if deployment in self._armed:
                    self._armed[deployment] = self._next_tick(deployment, at)
        return fired

    def _rescan(self) -> None:
        armed, refused = {}, set()
        for entry in self._list_deployments():
            try:
                deployment = Deployment(*entry)
                check_name("A deployment's id", deployment.id)
                armed[deployment] = self._armed.get(deployment) or self._next_tick(deployment)
            except Exception as error:
                refused.add(repr(entry))
                if repr(entry) not in self._refused:
                    self._report(error, f"deployment {entry!r}")
        self._armed, self._refused = armed, refused

    def _next_tick(self, deployment: Deployment, last: datetime | None = None) -> datetime:
        now = self._clock.now()
        cron = Cron(deployment.cron, deployment.timezone)
        return plan(cron, CatchUp.LATEST, last or now, now, started_at=now).next_fire_at

    def _run(self) -> None:
        stopped = self._stopped
        while not stopped.is_set():
            try:
                now = self._clock.now()
                waits = [(at - now).total_seconds() for at in self._armed.copy().values()]
                if not stopped.wait(min([*waits, RESCAN_SECONDS])):
                    self.poll()
            except Exception as error:
                self._report(error, "the clock")
                stopped.wait(RESCAN_SECONDS)

    def _report(self, error: Exception, source: str) -> None:
        error.add_note(f"Raised for {source}.")
        try:
            if self._on_error is None:
                raise error
            self._on_error(error)
        except Exception:
            log.exception("Error in %s", source)


def _checked(name: str, callback: Callback) -> Callback:
    if not callable(callback) or inspect.iscoroutinefunction(callback):
        raise InvalidArgument(
            f"{name} must be a sync function, not {callback!r}: the emitter calls it and awaits nothing."
        )
    return callback


def _tick(deployment: Deployment, at: datetime) -> Tick:
    return Tick(deployment.id, at, timezone=deployment.timezone)

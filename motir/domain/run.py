"""An attempt, as the worker holds it and as its handler sees it."""

from contextvars import ContextVar
from datetime import datetime

import msgspec

from motir.domain.errors import MotirError
from motir.domain.results import Tick
from motir.domain.zones import load_zone


class Claim(msgspec.Struct, array_like=True, gc=False):
    """A row that one worker holds. `token` fences it; `claimed_at` is on the monotonic clock."""

    token: int
    claimed_at: float
    id: int
    job_id: str
    attempt: int
    max_attempts: int
    payload: str = "{}"
    alone: bool = False
    expired: bool | None = None
    limit_key: str | None = None
    unfit_for: float | None = None
    schedule_id: str | None = None
    scheduled_for: datetime | None = None
    requested_at: datetime | None = None
    timezone: str | None = None
    event_id: str | None = None
    event_name: str | None = None
    workspace_id: str | None = None
    trace_context: str | None = None


class Run:
    """The attempt that a handler is making."""

    __slots__ = ("_claim", "_timezone", "stop_requested")

    def __init__(self, claim: Claim, timezone: str = "UTC") -> None:
        self._claim = claim
        self._timezone = claim.timezone or timezone
        #: True once motir wants the handler to stop: timeout, cancel, lost lease, or the end of a drain.
        self.stop_requested = False

    @property
    def id(self) -> int:
        """The queued job's id, the same in every attempt."""
        return self._claim.id

    @property
    def job_id(self) -> str:
        return self._claim.job_id

    @property
    def attempt(self) -> int:
        return self._claim.attempt

    @property
    def max_attempts(self) -> int:
        return self._claim.max_attempts

    @property
    def schedule_id(self) -> str | None:
        return self._claim.schedule_id

    @property
    def scheduled_for(self) -> datetime | None:
        """The fire, or the time of a `run_now`, in the schedule's zone."""
        instant = self._claim.scheduled_for or self._claim.requested_at
        return instant and instant.astimezone(load_zone(self._timezone))

    @property
    def tick_id(self) -> str | None:
        schedule_id, fire = self._claim.schedule_id, self._claim.scheduled_for
        return Tick(schedule_id, fire).tick_id if schedule_id and fire else None

    @property
    def event_id(self) -> str | None:
        return self._claim.event_id

    @property
    def event_name(self) -> str | None:
        return self._claim.event_name

    @property
    def workspace_id(self) -> str | None:
        return self._claim.workspace_id

    @property
    def trace_context(self) -> str | None:
        """The W3C traceparent of the enqueue, if it was traced."""
        return self._claim.trace_context

    def __repr__(self) -> str:
        return f"<Run {self.job_id} #{self.id}, attempt {self.attempt} of {self.max_attempts}>"


RUN: ContextVar[Run] = ContextVar("motir_run")


def current_run() -> Run:
    """The attempt that the calling handler is making."""
    try:
        return RUN.get()
    except LookupError:
        raise MotirError(
            "current_run() works only inside a job that a worker runs. Enqueue the job instead of calling it."
        ) from None

"""What enqueueing and ticking return."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from motir.domain.states import DropReason

# A scheduled row's event name is this, then its schedule's id.
SCHEDULED = "scheduled."


@dataclass(frozen=True, slots=True)
class Enqueued:
    """A new row in the queue."""

    id: int


@dataclass(frozen=True, slots=True)
class AlreadyQueued:
    """No new row: the queued job `id` holds the key or the fire."""

    id: int


EnqueueResult = Enqueued | AlreadyQueued


@dataclass(frozen=True, slots=True)
class Tick:
    """One fire of one schedule."""

    schedule_id: str
    scheduled_for: datetime
    timezone: str = field(default="UTC", kw_only=True, compare=False)

    @property
    def tick_id(self) -> str:
        """The same on every machine, because it is derived from the schedule and the instant."""
        instant = self.scheduled_for.astimezone(UTC).isoformat(timespec="milliseconds")
        return f"cron:{self.schedule_id}:{instant.removesuffix('+00:00')}Z"


@dataclass(frozen=True, slots=True)
class SkippedTick(Tick):
    """The fires from `first` to `scheduled_for`, which a policy dropped."""

    first: datetime
    reason: DropReason


@dataclass(frozen=True, slots=True)
class FailedTick(Tick):
    """A due schedule that could not be planned."""

    error: Exception


@dataclass(frozen=True, slots=True)
class TickResult:
    """What one tick did."""

    enqueued: list[Tick] = field(default_factory=list)
    already_queued: list[Tick] = field(default_factory=list)
    skipped: list[SkippedTick] = field(default_factory=list)
    failed: list[FailedTick] = field(default_factory=list)

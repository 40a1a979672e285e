"""What operators see of the whole: queues, workers, problems and activity."""

from dataclasses import dataclass
from datetime import datetime

from motir.domain.bounds import check_integer
from motir.domain.health import HealthEntry, ScheduleStatus, UnclaimedBacklog
from motir.domain.records import QueuedJob


@dataclass(frozen=True, slots=True)
class QueueSummary:
    """`capped` names the counts at which counting stopped: each of those means "at least"."""

    name: str
    due: int = 0
    scheduled: int = 0
    running: int = 0
    dead: int = 0
    oldest_due_age: float | None = None  # seconds
    paused: bool = False
    capped: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class WorkerSummary:
    """One with no slots is a bare scheduler. `queues` is None for all of them."""

    id: int
    host: str
    pid: int
    slots: int
    queues: list[str] | None
    job_ids: list[str]
    started_at: datetime
    renewed_at: datetime
    live: bool
    running: int


@dataclass(frozen=True, slots=True)
class Problems:
    """Health without the healthy. `overdue` and `failing` count all that were found, listed or not.

    `cut` says that there may be more problems than `entries` holds. `complete` says that no bound was
    met: without it the counts are lower bounds. Unless `certain`, `ok` means only that nothing was found.
    """

    ok: bool
    entries: list[HealthEntry]
    unclaimed: list[UnclaimedBacklog]
    schedules: int
    overdue: int
    failing: int
    cut: bool
    complete: bool
    certain: bool  # every schedule was judged, and every long-due job read

    @classmethod
    def of(
        cls,
        entries: list[HealthEntry],
        unclaimed: list[UnclaimedBacklog],
        limit: int | None,
        schedules: int,
        judged: int,
        *,
        complete: bool,
    ) -> "Problems":
        """Lists up to `limit` of the unhealthy entries, overdue first."""
        overdue = [entry for entry in entries if entry.status is ScheduleStatus.OVERDUE]
        failing = [entry for entry in entries if entry.status is ScheduleStatus.FAILING]
        found = overdue + failing
        listed = found if limit is None else found[: check_integer("limit", limit, least=0)]
        ok, cut = not found and not unclaimed, not complete or len(listed) < len(found)
        certain = complete and judged == schedules
        return cls(ok, listed, unclaimed, schedules, len(overdue), len(failing), cut, complete, certain)


@dataclass(frozen=True, slots=True)
class ActivityBucket:
    """The attempts that ended from `start` on. `failures` are those that failed, timed out or were lost."""

    start: datetime
    runs: int
    failures: int


@dataclass(frozen=True, slots=True)
class Activity:
    """Buckets of `step` seconds, oldest first. `narrowed`: the span asked for held too many runs to count."""

    buckets: list[ActivityBucket]
    step: float
    narrowed: bool


@dataclass(frozen=True, slots=True)
class JobPage:
    """Newest first, without payloads. Pass `before` to go on; a short page with one is a search cut short."""

    jobs: list[QueuedJob]
    errors: dict[int, str]  # the start of each job's latest error
    before: int | None

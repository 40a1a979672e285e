"""Whether a schedule is doing what it was declared to do."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from motir.domain.clock import INSTANT
from motir.domain.cron import Cron
from motir.domain.errors import InvalidCron
from motir.domain.schedule import jitter_offset

# How long a due job may wait with no worker that could run it.
UNCLAIMED_AFTER = timedelta(minutes=5)


class ScheduleStatus(StrEnum):
    """The first two clear `Health.ok`; the last three are not judged."""

    OVERDUE = "overdue"
    FAILING = "failing"
    OK = "ok"
    NEW = "new"
    PAUSED = "paused"
    ROUTED_ELSEWHERE = "routed_elsewhere"


@dataclass(frozen=True, slots=True)
class HealthEntry:
    """One schedule's status. `reason` says in a sentence what is wrong, if anything is."""

    schedule_id: str
    job_id: str
    status: ScheduleStatus
    reason: str | None
    last_started_at: datetime | None
    last_success_at: datetime | None
    next_fire_at: datetime | None

    @property
    def ok(self) -> bool:
        return self.status not in (ScheduleStatus.OVERDUE, ScheduleStatus.FAILING)


@dataclass(frozen=True, slots=True)
class UnclaimedBacklog:
    """Jobs long due, in a queue that is not paused, which no live worker can run."""

    queue: str
    job_id: str
    count: int
    oldest: datetime
    capped: bool = False  # counting stopped early, so there may be more


@dataclass(frozen=True, slots=True)
class Health:
    """`ok` holds when no entry is overdue or failing and nothing is unclaimed."""

    ok: bool
    entries: list[HealthEntry]
    unclaimed: list[UnclaimedBacklog]


class Evidence(NamedTuple):
    """What the database knows of one schedule."""

    schedule_id: str
    job_id: str
    cron: str
    timezone: str
    jitter: float | None
    deadline: float | None
    paused: bool
    routed: bool
    created_at: datetime
    active_since: datetime  # fires before it are excused: an edit, a pause, another scheduler
    last_started_at: datetime | None
    last_success_at: datetime | None
    succeeded_through: datetime | None  # the newest fire that a success covers
    latest_is_dead: bool


def assess(evidence: Evidence, now: datetime) -> HealthEntry:
    next_fire = None
    if evidence.paused:
        status, reason = ScheduleStatus.PAUSED, None
    else:
        try:
            next_fire = _fires_around(evidence.cron, evidence.timezone, now)[2]
            status, reason = _judge(evidence, now)
        except InvalidCron as error:
            status, reason = ScheduleStatus.OVERDUE, f"It cannot fire. {error}"
    return HealthEntry(
        evidence.schedule_id,
        evidence.job_id,
        status,
        reason,
        evidence.last_started_at,
        evidence.last_success_at,
        next_fire,
    )


def _judge(evidence: Evidence, now: datetime) -> tuple[ScheduleStatus, str | None]:
    if not evidence.routed:
        return ScheduleStatus.ROUTED_ELSEWHERE, None
    now -= timedelta(seconds=jitter_offset(evidence.schedule_id, evidence.jitter))
    before_last = _fires_around(evidence.cron, evidence.timezone, now)[0]
    if before_last < evidence.created_at:
        return ScheduleStatus.NEW, None

    def unmet(fire: datetime, reached: datetime | None) -> bool:
        return fire >= evidence.active_since and (reached is None or reached < fire)

    if unmet(before_last, evidence.last_started_at):
        return ScheduleStatus.OVERDUE, f"Nothing has started since the fire of {_show(before_last)}."
    if evidence.deadline:
        due = _fires_around(evidence.cron, evidence.timezone, now - timedelta(seconds=evidence.deadline))[1]
        if unmet(due, evidence.succeeded_through):
            late = f"The fire of {_show(due)} had no success within its deadline of {evidence.deadline:g} s."
            return ScheduleStatus.OVERDUE, late
    if evidence.latest_is_dead:
        return ScheduleStatus.FAILING, "The latest fire that ended is dead."
    return ScheduleStatus.OK, None


@lru_cache(maxsize=32_768)
def _fires_around(expression: str, timezone: str, now: datetime) -> tuple[datetime, datetime, datetime]:
    """The fire before the most recent, the most recent and the next. Many tenants share these."""
    cron = Cron(expression, timezone)
    last = cron.previous_at_or_before(now)
    return cron.previous_at_or_before(last - INSTANT), last, cron.next_after(now)


def _show(fire: datetime) -> str:
    return f"{fire:%Y-%m-%d %H:%M:%S} UTC"

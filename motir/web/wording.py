"""Values as an operator reads them."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from motir.domain.cron import Cron
from motir.domain.errors import InvalidCron
from motir.domain.fire_history import Fire, FireOutcome
from motir.domain.phrases import counted, gist
from motir.domain.schedule import Schedule
from motir.domain.spans import span
from motir.domain.states import DropReason, JobState
from motir.domain.zones import load_zone

_WHY: dict[str, str] = {
    DropReason.CATCH_UP: "No worker ticked in time, and catch_up let it go.",
    DropReason.OVERLAP: "An earlier fire was still unfinished.",
    DropReason.MAX_DELAY: "It had not started within max_delay.",
    DropReason.ROUTED_ELSEWHERE: "The job was routed to another scheduler.",
    DropReason.PAUSED: "The schedule was paused.",
    DropReason.EDITED: "The schedule was edited before it ran.",
    JobState.CANCELLED: "It was cancelled.",
    FireOutcome.MISSED: "No worker has enqueued it.",
    FireOutcome.LATE: "It succeeded, but started over a minute late.",
    FireOutcome.FAILED: "It is dead, and waits to be retried.",
    FireOutcome.PENDING: "It waits for a worker.",
}
# A link chooses among these, so that it cannot put words of its own on the page.
_NOTICES = {
    "paused": "Paused.",
    "resumed": "Resumed.",
    "enqueued": "Enqueued. This page follows its progress.",
    "backfilled": "Backfill enqueued {jobs}.",
    "retried": "Put {jobs} back in the queue.",
    "cancelled": "Cancelled {jobs}.",
}


def notice(what: str, count: str) -> str | None:
    if what not in _NOTICES or not (count.isdecimal() and len(count) < 19):
        return None
    return _NOTICES[what].format(jobs=counted(int(count), "job"))


def figure(count: int, capped: bool = False) -> str:
    return f"{count:,}{'+' if capped else ''}"


def duration(seconds: float) -> str:
    return span(seconds) if seconds >= 1 else f"{seconds * 1000:.0f}ms"


def relative(at: datetime, now: datetime) -> str:
    seconds = (at - now).total_seconds()
    if abs(seconds) < 1:
        return "now"
    return f"in {duration(seconds)}" if seconds > 0 else f"{duration(-seconds)} ago"


def stamp(at: datetime, timezone: str = "UTC", pattern: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    try:
        return at.astimezone(load_zone(timezone)).strftime(pattern)
    except InvalidCron:
        return at.astimezone(UTC).strftime(pattern)


def in_words(schedule: Schedule) -> str:
    try:
        return Cron(schedule.cron).explain()
    except InvalidCron:
        return "An invalid expression"


def why(fire: Fire) -> str:
    return _WHY.get(fire.reason or fire.outcome, "")


def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function
    for function in (counted, figure, duration, relative, stamp, in_words, why, gist, pretty)
}

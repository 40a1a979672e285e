"""What a schedule owes at an instant."""

from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import NamedTuple

from motir.domain.clock import INSTANT
from motir.domain.cron import Cron
from motir.domain.states import CatchUp, DropReason

ON_TIME = timedelta(seconds=60)
BATCH = 1000
LONG_BACKLOG = 100

# The `next_fire_at` of a stored schedule that nobody has planned yet: always due.
UNPLANNED = datetime(1970, 1, 1, tzinfo=UTC)


class Drop(NamedTuple):
    """The fires from `first` to `last`, which will not run."""

    first: datetime
    last: datetime
    reason: DropReason


class Plan(NamedTuple):
    """Fires to enqueue and to drop, and where the cursor stands after them."""

    fires: tuple[datetime, ...]
    drops: tuple[Drop, ...]
    cursor: datetime
    next_fire_at: datetime


def first_owed(cron: Cron, now: datetime) -> datetime:
    """The first fire of a schedule that is seen for the first time: a past one only if it is on time."""
    fire = cron.next_after(now - ON_TIME)
    return fire if fire > now else cron.previous_at_or_before(now)


def cursor_of(cron: Cron, last: datetime | None, next_fire_at: datetime, now: datetime) -> datetime:
    """The instant after which a stored schedule owes fires."""
    if last is not None:
        return last
    return (first_owed(cron, now) if next_fire_at == UNPLANNED else next_fire_at) - INSTANT


def abandon(cron: Cron, cursor: datetime, until: datetime, reason: DropReason) -> Drop | None:
    """All fires in (cursor, until], without walking them."""
    first = cron.next_after(cursor)
    return Drop(first, cron.previous_at_or_before(until), reason) if first <= until else None


def plan(
    cron: Cron,
    catch_up: CatchUp,
    cursor: datetime,
    now: datetime,
    *,
    started_at: datetime,
    routed_from: datetime | None = None,
    max_delay: float | None = None,
    room: int | None = None,
) -> Plan:
    """Apply the policies to the fires in (cursor, now].

    Fires before `routed_from` were another scheduler's. `room` is how many fires overlap="skip" admits.
    """
    drops: list[Drop] = []

    def drop(until: datetime, reason: DropReason) -> None:
        nonlocal cursor
        if until > cursor and (dropped := abandon(cron, cursor, min(until, now), reason)):
            drops.append(dropped)
            cursor = dropped.last

    if routed_from:
        drop(routed_from - INSTANT, DropReason.ROUTED_ELSEWHERE)
    if max_delay:
        drop(now - timedelta(seconds=max_delay) - INSTANT, DropReason.MAX_DELAY)
    if catch_up is not CatchUp.ALL:
        latest = cron.previous_at_or_before(now)
        wanted = catch_up is CatchUp.LATEST or now - latest < ON_TIME or latest > started_at
        drop(latest - INSTANT if wanted else now, DropReason.CATCH_UP)

    # A batch never leaves a short remainder: that would keep its priority and overtake the older fires.
    most = BATCH + LONG_BACKLOG + 1 if room is None else room
    fires = tuple(islice(takewhile(lambda fire: fire <= now, cron.fires_after(cursor)), most))
    if room is None and len(fires) == most:
        fires = fires[:BATCH]
    if fires:
        cursor = fires[-1]
    if room is not None:
        drop(now, DropReason.OVERLAP)
    return Plan(fires, tuple(drops), cursor, cron.next_after(cursor))

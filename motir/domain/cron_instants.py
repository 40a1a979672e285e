"""From the wall-clock times that a pattern matches to UTC instants, across clock changes.

cronsim gets naive times only: given aware ones, it can miss fires or hang near a clock change.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from motir.domain.cron_pattern import Pattern

_SECOND = timedelta(seconds=1)
_HORIZON_YEARS = 50


def fires_after(pattern: Pattern, zone: ZoneInfo, start: datetime) -> Iterator[datetime]:
    """Fires later than a UTC time in whole seconds, in order. Ends if the zone skips every match."""
    latest = start
    for fire in _in_order(pattern, zone, min(_wall_readings(zone, start))):
        if fire > latest:
            latest = fire
            yield fire


def fire_at_or_before(pattern: Pattern, zone: ZoneInfo, end: datetime) -> datetime | None:
    """The last fire up to a UTC time in whole seconds. None if the zone skips every match."""
    found: list[datetime] = []
    for wall in pattern.before(max(_wall_readings(zone, end)) + _SECOND):
        fires = _fires_at(pattern, zone, wall)
        found += [fire for fire in fires if fire <= end]
        # While a match's second pass is still to come, an earlier match's may be the answer.
        if (fires and fires[-1] <= end) or wall.year < end.year - _HORIZON_YEARS:
            break
    return max(found, default=None)


def _in_order(pattern: Pattern, zone: ZoneInfo, start: datetime) -> Iterator[datetime]:
    second_pass: deque[datetime] = deque()
    last_year = start.year
    for wall in pattern.after(start):
        if fires := _fires_at(pattern, zone, wall):
            while second_pass and second_pass[0] < fires[0]:
                yield second_pass.popleft()
            yield fires[0]
            second_pass += fires[1:]
            last_year = wall.year
        elif wall.year > last_year + _HORIZON_YEARS:
            break
    yield from second_pass


def _fires_at(pattern: Pattern, zone: ZoneInfo, wall: datetime) -> tuple[datetime, ...]:
    """When one match fires: once, or at a clock change perhaps twice or never."""
    as_utc = datetime.combine(wall, wall.time(), UTC)
    by_old_offset = as_utc - _offset(zone, wall)
    by_new_offset = as_utc - _offset(zone, wall.replace(fold=1))
    if by_old_offset == by_new_offset:
        return (by_old_offset,)
    if by_old_offset < by_new_offset:
        return (by_old_offset,) if pattern.fixed_time else (by_old_offset, by_new_offset)
    return (_clock_change(zone, by_new_offset, by_old_offset),) if pattern.fixed_time else ()


def _clock_change(zone: ZoneInfo, before: datetime, after: datetime) -> datetime:
    """The instant between two others at which the offset changes. zoneinfo does not list them."""
    new_offset = after.astimezone(zone).utcoffset()

    def has_changed(seconds: int) -> bool:
        return (before + seconds * _SECOND).astimezone(zone).utcoffset() == new_offset

    return before + bisect_left(range((after - before) // _SECOND), True, key=has_changed) * _SECOND


def _wall_readings(zone: ZoneInfo, instant: datetime) -> tuple[datetime, datetime]:
    """An instant on the clocks of both passes of a repeated span; elsewhere the two are equal."""
    local = instant.astimezone(zone)
    naive = instant.replace(tzinfo=None)
    return naive + _offset(zone, local), naive + _offset(zone, local.replace(fold=1 - local.fold))


def _offset(zone: ZoneInfo, wall: datetime) -> timedelta:
    return zone.utcoffset(wall) or timedelta()

"""A parsed cron expression: the wall-clock times that it matches, with no time zone."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from cronsim import CronSim, CronSimError

from motir.domain.bounds import MAX_NAME_LENGTH
from motir.domain.cron_advice import MACROS, NEVER_FIRES, advise
from motir.domain.errors import InvalidCron

# cronsim searches 50 years ahead, and the 28 from here hold every layout of the calendar.
_PROBE = datetime(2000, 1, 1)  # noqa: DTZ001
_VALUE_SETS = ("seconds", "minutes", "hours", "days", "months", "weekdays")


class Pattern:
    """Immutable, so threads and schedules share one for each expression."""

    __slots__ = ("_parsed", "every_month", "fixed_time")

    def __init__(self, expression: str) -> None:
        try:
            parsed = CronSim(MACROS.get(expression.strip().lower(), expression), _PROBE)
        except CronSimError:
            raise InvalidCron(f"Invalid cron expression {expression!r}: {advise(expression)}") from None
        if next(parsed, None) is None:
            raise InvalidCron(f"Invalid cron expression {expression!r}: {NEVER_FIRES}")
        for name in _VALUE_SETS:
            setattr(parsed, name, _shared(frozenset(getattr(parsed, name))))
        self._parsed = parsed
        _, minute, hour, *_ = parsed.parts
        self.fixed_time = not minute.startswith("*") and not hour.startswith("*")
        self.every_month = len(parsed.months) == 12

    def after(self, wall: datetime) -> Iterator[datetime]:
        """Matches later than a naive time in whole seconds, earliest first."""
        return self._walk(wall, 1)

    def before(self, wall: datetime) -> Iterator[datetime]:
        """Matches earlier than a naive time in whole seconds, latest first."""
        return self._walk(wall, -1)

    def explain(self) -> str:
        parsed = self._parsed
        second, minute, hour, day, month, weekday = parsed.parts
        every_day = parsed.days >= set(range(1, 32))
        every_weekday = len({value % 7 for value in parsed.weekdays if isinstance(value, int)}) == 7
        if not parsed.day_and and (every_day or every_weekday):
            # cronsim words a full range as a star, which would leave the other field in force.
            day = weekday = "*"
        text = CronSim(f"{second} {minute} {hour} {day} {month} {weekday}", _PROBE).explain()
        return text.replace(" and on ", " or on ")

    def _walk(self, wall: datetime, direction: int) -> CronSim:
        # CronSim is parser and cursor in one. A shallow copy is a new cursor with no second parse.
        cursor = CronSim.__new__(CronSim)
        cursor.__dict__.update(self._parsed.__dict__, dt=wall, tick_direction=direction)
        return cursor


def parse_pattern(expression: str) -> Pattern:
    """The pattern of an expression, or `InvalidCron` with the cause and the fix."""
    if not isinstance(expression, str):
        raise InvalidCron(f"A cron expression is a string, such as '0 7 * * *', not {expression!r:.80}.")
    if len(expression) > MAX_NAME_LENGTH:
        raise InvalidCron(
            f"Cron expression {expression[:40]!r}... is over the limit of {MAX_NAME_LENGTH} characters. "
            "Shorten its lists with ranges (1-5) and steps (*/5)."
        )
    return _cached_pattern(expression)


_cached_pattern = lru_cache(maxsize=65_536)(Pattern)


@lru_cache(maxsize=4096)
def _shared(values: frozenset[object]) -> frozenset[object]:
    """One copy of each set of values: they are most of a cached pattern's memory, and mostly equal."""
    return values

"""The one evaluator of cron expressions."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import takewhile
from zoneinfo import ZoneInfo

from motir.domain import cron_instants
from motir.domain.cron_pattern import parse_pattern
from motir.domain.errors import InvalidArgument, InvalidCron
from motir.domain.zones import load_zone

# Late enough that every zone follows its standing rule.
_PROBE = datetime(2100, 1, 1, tzinfo=UTC)


class Cron:
    """A cron expression in a time zone. Takes aware datetimes in any zone and returns UTC.

    At a clock change, a fixed minute and hour fires once: at the end of a skipped span, or in the first
    pass of a repeated one. If either field starts with `*`, fires follow the wall clock.

    Cheap to build again and safe to share between threads.
    """

    __slots__ = ("_pattern", "expression", "timezone", "zone")

    def __init__(self, expression: str, timezone: str = "UTC") -> None:
        self._pattern = parse_pattern(expression)
        self.zone: ZoneInfo = load_zone(timezone)
        self.expression = expression
        self.timezone = timezone
        if not (self._pattern.fixed_time or self._pattern.every_month):
            # Such a pattern may match only inside the hour that the zone skips each year.
            _next_after(self, _PROBE)

    def next_after(self, t: datetime) -> datetime:
        """The first fire strictly after `t`."""
        return _next_after(self, _whole_utc(t))

    def previous_at_or_before(self, t: datetime) -> datetime:
        """The last fire that is not after `t`. It does not walk the earlier ones."""
        return _previous_at_or_before(self, _whole_utc(t))

    def between(self, start: datetime, end: datetime) -> list[datetime]:
        """Every fire in (start, end], oldest first."""
        return list(takewhile(_whole_utc(end).__ge__, self.fires_after(start)))

    def fires_after(self, t: datetime) -> Iterator[datetime]:
        """The fires strictly after `t`, oldest first, computed as they are asked for."""
        return _fires_after(self, _whole_utc(t))

    def explain(self) -> str:
        """The expression in English, without the zone."""
        return self._pattern.explain()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Cron):
            return NotImplemented
        return self.expression == other.expression and self.timezone == other.timezone

    def __hash__(self) -> int:
        return hash((self.expression, self.timezone))

    def __reduce__(self) -> tuple[type["Cron"], tuple[str, str]]:
        return Cron, (self.expression, self.timezone)

    def __repr__(self) -> str:
        return f"Cron({self.expression!r}, {self.timezone!r})"


# Schedules that share an expression and a zone fall due together, and a tick asks each the same question.
@lru_cache(maxsize=16_384)
def _next_after(cron: Cron, start: datetime) -> datetime:
    return next(_fires_after(cron, start))


@lru_cache(maxsize=16_384)
def _previous_at_or_before(cron: Cron, end: datetime) -> datetime:
    try:
        fire = cron_instants.fire_at_or_before(cron._pattern, cron.zone, end)
    except OverflowError:
        raise _out_of_range(end) from None
    if fire is None:
        raise _always_skipped(cron)
    return fire


def _fires_after(cron: Cron, start: datetime) -> Iterator[datetime]:
    try:
        yield from cron_instants.fires_after(cron._pattern, cron.zone, start)
    except OverflowError:
        raise _out_of_range(start) from None
    raise _always_skipped(cron)


def _whole_utc(t: datetime) -> datetime:
    """Fires fall on whole seconds, so dropping the fraction changes no answer."""
    if not isinstance(t, datetime) or t.utcoffset() is None:
        raise InvalidArgument(
            f"Expected a datetime with a time zone, got {t!r:.80}. Give it one, such as tzinfo=datetime.UTC."
        )
    try:
        utc = t.astimezone(UTC)
    except OverflowError:
        raise _out_of_range(t) from None
    return utc.replace(microsecond=0) if utc.microsecond else utc


def _out_of_range(t: datetime) -> InvalidArgument:
    return InvalidArgument(
        f"The search for a fire from {t.isoformat()} leaves the years 1 to 9999. Use a time nearer to today."
    )


def _always_skipped(cron: Cron) -> InvalidCron:
    return InvalidCron(
        f"Invalid cron expression {cron.expression!r}: it never fires in {cron.timezone!r}, where the "
        "clocks skip every time that it matches. Choose another hour, or a fixed minute and hour."
    )

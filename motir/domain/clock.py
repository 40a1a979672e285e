"""Time: where it comes from, and the forms in which users give it."""

from datetime import UTC, datetime, timedelta
from typing import Protocol

from motir.domain.errors import InvalidArgument

Duration = float | timedelta

# The step between two instants, in Python and in PostgreSQL.
INSTANT = timedelta(microseconds=1)
LONGEST = timedelta(days=36_500)


class Clock(Protocol):
    """The source of time for everything in motir."""

    def now(self) -> datetime:
        """The present instant, with a time zone."""


class SystemClock:
    """This machine's time, for code that has no database to ask."""

    def now(self) -> datetime:
        return datetime.now(UTC)


def as_utc(name: str, value: datetime) -> datetime:
    """The same instant in UTC. A naive datetime names no instant, and is refused."""
    if not isinstance(value, datetime):
        raise InvalidArgument(f"{name} must be a datetime with a time zone, not {value!r}.")
    if value.utcoffset() is None:
        raise InvalidArgument(
            f"{name} is a naive datetime ({value.isoformat()}). Give it a time zone, such as tzinfo=UTC."
        )
    return value.astimezone(UTC)


def as_seconds(name: str, value: Duration, *, zero: bool = False) -> float:
    """A duration in seconds. It must be positive, or with `zero` at least not negative."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise InvalidArgument(f"{name} must be a number of seconds or a timedelta, not {value!r}.")
    if not 0 <= seconds <= LONGEST.total_seconds() or not (seconds or zero):
        least = "0 or more" if zero else "more than 0"
        raise InvalidArgument(f"{name} must be {least} seconds and at most 100 years, not {value!r}.")
    return float(seconds)


def optional_seconds(name: str, value: Duration | None, *, zero: bool = False) -> float | None:
    return None if value is None else as_seconds(name, value, zero=zero)

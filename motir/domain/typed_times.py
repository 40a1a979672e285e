"""The range of times that an operator may type, which keeps arithmetic on them from overflowing."""

from datetime import UTC, datetime

from motir.domain.errors import InvalidArgument

_YEARS = range(1900, 9000)


def within_years(name: str, text: str, time: datetime) -> datetime:
    """`time`, which was typed as `text`, in UTC."""
    if time.year not in _YEARS:
        raise InvalidArgument(f"{name} {text!r} is outside the years {_YEARS[0]} to {_YEARS[-1]}.")
    return time.astimezone(UTC)

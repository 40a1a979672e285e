"""A clock that tests move by hand."""

from datetime import datetime, timedelta

from motir.domain.clock import Duration, as_seconds, as_utc


class FakeClock:
    """Stands still until it is told otherwise."""

    def __init__(self, at: datetime) -> None:
        self.set(at)

    def now(self) -> datetime:
        return self._now

    def set(self, at: datetime) -> None:
        """Jump to an instant, forward or back."""
        self._now = as_utc("at", at)

    def advance(self, by: Duration = 0, **units: float) -> None:
        """Move forward by seconds, a timedelta, or timedelta's keywords: `advance(days=3)`."""
        self._now += timedelta(seconds=as_seconds("by", by, zero=True)) + timedelta(**units)

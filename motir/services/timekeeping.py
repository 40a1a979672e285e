"""The default clock, which follows the database."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from motir.domain.clock import Clock, as_utc

if TYPE_CHECKING:
    from motir.repository.job_queue import JobQueueRepository

_TRUSTED_FOR = 5.0


class DatabaseClock:
    """The server's last reported time plus the monotonic time since. It lags by a reply, and never leads."""

    def __init__(self, ask: Callable[[], datetime]) -> None:
        self._ask = ask
        self._reading: tuple[datetime, float] | None = None

    def now(self) -> datetime:
        reading = self._reading
        if reading is None or time.monotonic() - reading[1] > _TRUSTED_FOR:
            reading = self.observe(self._ask())
        return reading[0] + timedelta(seconds=time.monotonic() - reading[1])

    def observe(self, database_time: datetime) -> tuple[datetime, float]:
        self._reading = reading = database_time.astimezone(UTC), time.monotonic()
        return reading


def pinned(clock: Clock) -> datetime | None:
    """The `now` for a statement: an injected clock's time, or None to let the database use its own."""
    return None if isinstance(clock, DatabaseClock) else as_utc("The clock's time", clock.now())


def now_through(repository: "JobQueueRepository", clock: Clock) -> datetime:
    """The time, asked on the connection in hand, so that an async caller is not blocked."""
    return pinned(clock) or repository.surveying.database_time().astimezone(UTC)

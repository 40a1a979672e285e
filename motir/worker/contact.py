"""How a worker's contact with the database has gone: when to try again, and when it may judge others."""

import logging
import random
from time import monotonic

log = logging.getLogger("motir.worker")

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class Contact:
    """Times are on the monotonic clock."""

    def __init__(self, lease: float) -> None:
        self.retry_at = 0.0
        self._lease = lease
        self._failures = 0
        self._steady_since = self._renewed_at = monotonic()

    @property
    def is_steady(self) -> bool:
        """Whether this worker has been in touch for a full lease, up to now.

        After an outage or a freeze, every lease looks lapsed until its worker has had the time to renew it.
        """
        return not self._is_broken() and monotonic() - self._steady_since >= self._lease

    def renewed(self) -> None:
        if self._is_broken():
            self._steady_since = monotonic()
        self._renewed_at = monotonic()

    def failed(self, error: Exception) -> None:
        if not self._failures:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            log.warning("Database trouble; reconnecting until it is over: %s", cause)
        pause = min(_FIRST_PAUSE * 2 ** min(self._failures, 9), self._lease / 3, _LONGEST_PAUSE)
        self.retry_at = monotonic() + pause * random.uniform(0.5, 1)
        self._failures += 1

    def worked(self) -> None:
        """After a whole round of duties, so that one which keeps failing is one trouble, and backs off."""
        if self._failures:
            log.info("The database is back")
            self._failures = 0

    def _is_broken(self) -> bool:
        return bool(self._failures) or monotonic() - self._renewed_at > self._lease * 2 / 3

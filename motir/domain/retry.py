"""How long a failed job waits, and how a handler can overrule that."""

import logging
import random
from collections.abc import Callable

from motir.domain.clock import Duration, as_seconds, optional_seconds

log = logging.getLogger("motir.worker")

Backoff = Duration | Callable[[int], Duration]

DEFAULT_BACKOFF = 5.0
BACKOFF_CAP = 3600.0


class Retry(Exception):
    """Raise in a handler to fail this attempt and choose the delay before the next."""

    def __init__(self, message: str = "", *, after: Duration | None = None) -> None:
        super().__init__(message)
        self.after = optional_seconds("after", after, zero=True)


class Abort(Exception):
    """Raise in a handler to dead-letter the job now, whatever attempts remain."""


def retry_delay(backoff: float | Callable[[int], Duration], attempt: int) -> float:
    """Seconds from the end of `attempt` to the next: doubling, with up to 10% jitter, capped at an hour."""
    if callable(backoff):
        try:
            return as_seconds("A backoff function's result", backoff(attempt), zero=True)
        except Exception:
            log.exception("A backoff function failed for attempt %d; using the default backoff", attempt)
            backoff = DEFAULT_BACKOFF
    delay = min(backoff * 2.0 ** min(attempt - 1, 64), BACKOFF_CAP)
    if delay < BACKOFF_CAP:
        return min(delay * random.uniform(1, 1.1), BACKOFF_CAP)
    # At the cap the jitter points down, so that jobs which failed together still spread out.
    return max(backoff, delay * random.uniform(0.9, 1))

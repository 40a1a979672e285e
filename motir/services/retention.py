"""Removing old finished work, a page at a time."""

import math

from motir.domain.clock import Clock
from motir.repository.job_queue import JobQueueRepository
from motir.repository.pruning import PAGE
from motir.services.timekeeping import pinned

_BETWEEN_PAGES = 0.02
_BETWEEN_SWEEPS = 600.0


class Retention:
    """Never removes dead or unfinished jobs, a key that still holds, or what health reads."""

    def __init__(self, keep: float | None, clock: Clock) -> None:
        self._keep = keep
        self._clock = clock
        self._after: int | None = 0

    def step(self, repository: JobQueueRepository) -> float:
        """Prune one page, and return the seconds until the next."""
        if self._keep is None:
            return math.inf
        now = pinned(self._clock)
        if self._after is not None:
            self._after = repository.pruning.jobs(self._after, self._keep, now)
        elif repository.pruning.drop_records(self._keep, now) < PAGE:
            self._after = 0
            return min(max(self._keep / 10, 1.0), _BETWEEN_SWEEPS)
        return _BETWEEN_PAGES

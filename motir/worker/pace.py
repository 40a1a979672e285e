"""How far to claim ahead of the free slots, so that short handlers do not wait on round trips."""

from collections import deque
from collections.abc import Iterable
from time import monotonic

from motir.domain.settlement import Outcome

MOST_AHEAD = 2000
_MOST_IN_A_CLAIM = 1000
_SHORT = 0.01
_WINDOW = 0.1


class Pace:
    """As many as ended quickly in the last 100 ms: none for slow handlers, and none after a lull."""

    def __init__(self) -> None:
        self._short_runs: deque[tuple[float, int]] = deque()
        self._total = 0
        self._reach = 0

    def observe(self, outcomes: Iterable[Outcome]) -> None:
        count = sum([0 < outcome.finished < outcome.started + _SHORT for outcome in outcomes])
        self._short_runs.append((monotonic(), count))
        self._total += count

    def ahead(self) -> int:
        """How many claims may wait in this worker."""
        stale = monotonic() - _WINDOW
        while self._short_runs and self._short_runs[0][0] < stale:
            self._total -= self._short_runs.popleft()[1]
        return min(self._total, MOST_AHEAD)

    def ask_for(self, free: int, spare: int) -> int:
        """How many to claim beyond the free slots. With none free, only a batch worth its statement."""
        return min(spare, self._reach) if free or spare >= self.ahead() // 2 else 0

    def claimed(self, free: int, count: int) -> None:
        """A claim locks all that it asks for, so it asks for little more than the last one could take."""
        self._reach = 0 if count < max(free, 1) else min(2 * (count - free) + 16, _MOST_IN_A_CLAIM)

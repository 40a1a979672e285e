"""Watching what hosts hold: take-backs, timeouts, stops, and what a host's death means for each run."""

import heapq
import itertools
import logging
import math
from time import monotonic
from typing import NamedTuple

from motir.domain.bounds import storable_text
from motir.domain.registry import Registry
from motir.domain.run import Claim
from motir.domain.settlement import Ending, Outcome
from motir.worker.hosts import Host, Launch
from motir.worker.messages import Report, Start, Stop
from motir.worker.options import WorkerOptions
from motir.worker.pace import MOST_AHEAD
from motir.worker.pool import Pool

log = logging.getLogger("motir.worker")

# A run that was claimed ahead and has not begun by then goes back to the queue, for any worker to take.
AHEAD_PATIENCE = 0.5
# A host that leaves a free slot unused for this long is stalled, and new runs go to solo hosts.
SLOT_PATIENCE = 2.0
# The time to heed a cancellation or `stop_requested`, before the process is killed.
STOP_GRACE = 1.0
_BOARD_LAG = 0.01

_STOPPED = {
    Ending.CANCELLED: "Cancelled while it ran.",
    Ending.DRAINED: "Stopped because its worker shut down.",
    Ending.LOST: "Stopped because its worker lost the lease.",
}


class _Batch(NamedTuple):
    """Runs that were sent together. Those that have not begun when it expires are taken back."""

    expires_at: float
    number: int
    host: Host
    sent: dict[int, Claim]
    had_slots: bool


class Overseer:
    """Each run that is sent to a host comes out in `ended` exactly once, whatever the host does."""

    def __init__(self, registry: Registry, options: WorkerOptions, launch: Launch | None) -> None:
        self.ended: list[tuple[Claim, Outcome]] = []
        self.free_cells = list(range(2 * options.concurrency + 4 * MOST_AHEAD))
        self._commands = registry.commands
        # A command hears of its timeout through SIGTERM. Sync Python does not, so it gets no grace.
        self._deaf = {spec.id for spec in registry.jobs.values() if spec.needs_killing} - self._commands
        #: The jobs that only the end of their process can stop.
        self.needs_killing = self._deaf | self._commands
        self.pool = Pool(registry, options, launch, len(self.free_cells), self._on_report, self._on_end)
        self._board = self.pool.board
        self._timeouts = {spec.id: spec.timeout for spec in registry.jobs.values() if spec.timeout}
        self._batches: list[_Batch] = []  # a heap
        self._numbers = itertools.count()

    def send(self, host: Host, claims: list[Claim], slots: int, *, ahead: bool = False) -> None:
        """`ahead` says that some of them have no slot yet."""
        cells = self.free_cells[-len(claims) :]
        del self.free_cells[-len(claims) :]
        patience = math.inf if host.solo else AHEAD_PATIENCE if ahead else SLOT_PATIENCE
        sent, start_by = dict(zip(cells, claims, strict=True)), monotonic() + patience
        host.channel.send(Start(slots, start_by, cells, claims))
        host.held |= sent
        host.slots = slots
        if self._timeouts:
            host.timeouts |= {
                cell: timeout for cell, claim in sent.items() if (timeout := self._timeouts.get(claim.job_id))
            }
        if not host.solo:
            batch = _Batch(start_by + _BOARD_LAG, next(self._numbers), host, sent, not ahead)
            heapq.heappush(self._batches, batch)

    def wait(self, until: float) -> None:
        """Sleep until then at most, or until a host reports, a deadline passes, or the pool is woken."""
        self.pool.wait(min(until, self._next_deadline()) - monotonic())
        self._take_back()
        for host in list(self.pool.hosts):
            self._enforce(host)

    def stop(self, endings: dict[tuple[int, int], Ending]) -> None:
        """Stop the runs with these (id, token)."""
        for host in self.pool.hosts:
            for cell, claim in host.held.items():
                if ending := endings.get((claim.id, claim.token)):
                    self._stop(host, cell, ending, STOP_GRACE)

    def _next_deadline(self) -> float:
        now = monotonic()
        times = [batch.expires_at for batch in self._batches[:1]]
        for host in self.pool.hosts:
            times += [(self._board[cell] or now) + timeout for cell, timeout in host.timeouts.items()]
            times += [max(kill_at, now + _BOARD_LAG) for _, kill_at in host.stopping.values()]
        return min(times, default=math.inf)

    def _take_back(self) -> None:
        now, batches = monotonic(), self._batches
        while batches and (batches[0].expires_at <= now or not batches[0].host.held):
            _, _, host, sent, had_slots = heapq.heappop(batches)
            for cell in sent.keys() & host.held.keys():
                if host.held[cell] is sent[cell] and not self._board[cell]:
                    host.revoked.add(cell)
                    host.stalled |= had_slots
                    self._finish(host, cell, Outcome(Ending.UNSTARTED))

    def _enforce(self, host: Host) -> None:
        now, board = monotonic(), self._board
        for cell in [cell for cell, timeout in host.timeouts.items() if 0 < board[cell] <= now - timeout]:
            self._stop(
                host, cell, Ending.TIMED_OUT, 0 if host.held[cell].job_id in self._deaf else STOP_GRACE
            )
        if any(board[cell] and kill_at <= monotonic() for cell, (_, kill_at) in host.stopping.items()):
            host.condemned = True
            self.pool.end(host)

    def _stop(self, host: Host, cell: int, ending: Ending, grace: float) -> None:
        host.timeouts.pop(cell, None)
        if cell not in host.stopping:
            # What a command started may outlive its shell, and only the end of the group reaches that.
            host.retiring |= host.can_kill and host.held[cell].job_id in self._commands
            host.stopping[cell] = (ending, monotonic() + grace if host.can_kill else math.inf)
            if grace or not host.can_kill:
                host.channel.send(Stop(cell, ending))

    def _on_report(self, host: Host, report: Report) -> None:
        board = self._board
        plain = not (host.timeouts or host.stopping or host.revoked)
        for cell, outcome in zip(report.cells, report.outcomes, strict=True):
            board[cell] = 0.0
            if plain:
                self.ended.append((host.held.pop(cell), outcome))
            elif cell in host.revoked:
                host.revoked.remove(cell)
            else:
                self._finish(host, cell, outcome)
        self.free_cells += report.cells
        host.stalled &= bool(host.revoked)
        host.idle_since = monotonic()

    def _on_end(self, host: Host, how: str) -> None:
        board, now = self._board, monotonic()
        if host.ready and not (host.retiring or host.held or host.condemned):
            log.warning("An idle child process %s", how)
        cells = [*host.held, *host.revoked]
        # Only a run that had the process to itself can be blamed, and only for a death that was not ordered.
        to_blame = not host.condemned and sum(board[cell] > 0 for cell in host.held) == 1
        for cell in list(host.held):
            if not board[cell]:
                outcome = Outcome(Ending.UNSTARTED)
            elif cell in host.stopping:
                outcome = Outcome(host.stopping[cell][0], board[cell], now)
            else:
                cause = "was killed to stop another job" if host.condemned else how
                ending = Ending.LOST if to_blame else Ending.BYSTANDER
                outcome = Outcome(ending, board[cell], now, f"Its process {cause}.")
            self._finish(host, cell, outcome)
        for cell in cells:
            board[cell] = 0.0
        self.free_cells += cells

    def _finish(self, host: Host, cell: int, outcome: Outcome) -> None:
        claim = host.held.pop(cell)
        host.timeouts.pop(cell, None)
        if (stop := host.stopping.pop(cell, None)) and outcome.ending is stop[0]:
            why = _STOPPED.get(stop[0]) or f"Timed out after {self._timeouts[claim.job_id]:g} s."
            outcome.error = storable_text(f"{why}\n\n{outcome.error}") if outcome.error else why
        self.ended.append((claim, outcome))

"""Claims in, outcomes out: which host runs what, and what its silence or death means for each run."""

import math
from collections import deque
from collections.abc import Iterator
from time import monotonic

from motir.domain.bounds import storable_text
from motir.domain.registry import Registry
from motir.domain.run import Claim
from motir.domain.settlement import Ending, Outcome
from motir.worker.hosts import Host, Launch
from motir.worker.messages import Report, Start, Stop
from motir.worker.options import WorkerOptions
from motir.worker.pace import MOST_AHEAD
from motir.worker.pool import Pool

# A run that was claimed ahead and has not begun by then goes back to the queue, for any worker to take.
AHEAD_PATIENCE = 0.5
# A host that leaves a free slot unused for this long is stalled, and new runs go to solo hosts.
SLOT_PATIENCE = 2.0
# The time to heed a cancellation or `stop_requested`, before the process is killed.
STOP_GRACE = 1.0
# While solo hosts come free this often, a waiting run is better served by reuse than by a new one.
_SOLO_TURNOVER = 0.05
_BOARD_LAG = 0.01

_STOPPED = {
    Ending.CANCELLED: "Cancelled while it ran.",
    Ending.DRAINED: "Stopped because its worker shut down.",
    Ending.LOST: "Stopped because its worker lost the lease.",
}


class Executor:
    """At most `concurrency` runs at a time, across all hosts. Ended ones collect in `ended`."""

    def __init__(self, registry: Registry, options: WorkerOptions, launch: Launch | None) -> None:
        self.ended: list[tuple[Claim, Outcome]] = []
        self._options = options
        self._timeouts = {spec.id: spec.timeout for spec in registry.jobs.values() if spec.timeout}
        self._needs_killing = {spec.id for spec in registry.jobs.values() if spec.needs_killing}
        self._needs_killing |= registry.commands
        self._isolates = launch is not None
        self._cells = list(range(2 * options.concurrency + 4 * MOST_AHEAD))
        self._waiting: deque[Claim] = deque()  # for a slot
        self._homeless: deque[Claim] = deque()  # has a slot, and waits for a solo host
        self._batches: list[tuple[float, bool, Host, dict[int, Claim]]] = []
        self._solo_freed_at = 0.0
        self._draining = False
        self.pool = Pool(registry, options, launch, len(self._cells), self._on_report, self._on_end)
        self.pool.provide(
            int(any(s.needs_killing or s.defaults.max_attempts == 1 for s in registry.jobs.values()))
            * self._isolates
        )

    def __len__(self) -> int:
        return len(self._waiting) + len(self._homeless) + sum(len(host.held) for host in self.pool.hosts)

    def __iter__(self) -> Iterator[Claim]:
        yield from self._waiting
        yield from self._homeless
        for host in self.pool.hosts:
            yield from host.held.values()

    def room(self, ahead: int) -> tuple[int, int]:
        """How many claims could start at once, and how many more may wait."""
        usable = (
            host.ready and not (host.solo or host.retiring) and (self._isolates or not host.stalled)
            for host in self.pool.hosts
        )
        if not any(usable):
            return 0, 0
        held = len(self)
        total = min(
            self._options.concurrency + ahead - held,
            len(self._cells) - len(self._waiting) - len(self._homeless),
        )
        free = max(min(self._options.concurrency - held, total), 0)
        return free, max(total - free, 0)

    def submit(self, claims: list[Claim]) -> None:
        self._waiting.extend(claims)
        self._dispatch()

    def wait(self, until: float) -> None:
        """Sleep until then at most, or until a host reports, a deadline passes, or the pool is woken."""
        self.pool.wait(min(until, self._next_deadline()) - monotonic())
        now = monotonic()
        self._take_back(now)
        while self._homeless and self.pool.failure:
            self.ended.append((self._homeless.pop(), Outcome(Ending.UNSTARTED)))
        for host in list(self.pool.hosts):
            self._enforce(host, now)
        self._dispatch()
        crowded = now - self._solo_freed_at > _SOLO_TURNOVER
        self.pool.provide(len(self._homeless) if crowded else 0, shared=not self._draining)

    def stop(self, endings: dict[tuple[int, int], Ending]) -> None:
        """Stop the runs with these (id, token)."""
        for line in (self._waiting, self._homeless):
            for claim in [claim for claim in line if (claim.id, claim.token) in endings]:
                line.remove(claim)
                self.ended.append((claim, Outcome(Ending.UNSTARTED)))
        for host in self.pool.hosts:
            for cell, claim in host.held.items():
                if ending := endings.get((claim.id, claim.token)):
                    self._stop(host, cell, ending, STOP_GRACE)

    def drain(self) -> None:
        """Give back what was claimed ahead. What has a slot still runs."""
        self._draining = True
        self._give_back(math.inf)
        for host in self.pool.hosts:
            if host.held and not host.solo:
                host.channel.send(Start(0, 0.0, [], []))

    def abandon(self) -> None:
        """End the hosts that still hold runs.

        Sync code in this process cannot be stopped, and is left running.
        """
        for host in [host for host in self.pool.hosts if host.held]:
            self.pool.end(host)

    def _dispatch(self) -> None:
        if self._waiting:
            hosts = self.pool.hosts
            free = self._options.concurrency - len(self._homeless) - sum(host.busy for host in hosts)
            shared = [
                host for host in hosts if host.ready and not (host.solo or host.retiring or host.stalled)
            ]
            all_solo = self._isolates and not shared and any(host.stalled for host in hosts)
            moving = any(host.busy for host in shared)
            batch: list[Claim] = []
            while self._waiting:
                claim = self._waiting[0]
                if self._isolates and (
                    all_solo or claim.alone or claim.max_attempts == 1 or claim.job_id in self._needs_killing
                ):
                    if free <= len(batch):
                        break
                    free -= 1
                    self._homeless.append(self._waiting.popleft())
                elif shared and (free > 0 or moving):
                    batch.append(self._waiting.popleft())
                else:
                    break
            if batch:
                self._share(batch, shared, free)
        if self._homeless:
            for host in self.pool.hosts:
                if self._homeless and host.solo and host.ready and not (host.held or host.retiring):
                    self._send(host, [self._homeless.popleft()], 1, None)

    def _share(self, batch: list[Claim], hosts: list[Host], free: int) -> None:
        """Each free slot goes to the least busy host.

        The runs beyond them are dealt to those that have one.
        """
        slots = {host: host.busy for host in hosts}
        dealt: dict[Host, list[Claim]] = {host: [] for host in hosts}
        for claim in batch[:free]:
            host = min(hosts, key=slots.__getitem__)
            slots[host] += 1
            dealt[host].append(claim)
        ahead, working = batch[free:], [host for host in hosts if slots[host]]
        for place, host in enumerate(working):
            claims = dealt[host] + ahead[place :: len(working)]
            if most := self._options.max_jobs_per_process:
                self._waiting.extendleft(reversed(claims[most - host.taken :]))
                claims = claims[: most - host.taken]
            if claims:
                self._send(host, claims, slots[host], AHEAD_PATIENCE if ahead else SLOT_PATIENCE)

    def _send(self, host: Host, claims: list[Claim], slots: int, patience: float | None) -> None:
        cells = self._cells[-len(claims) :]
        del self._cells[-len(claims) :]
        sent, start_by = dict(zip(cells, claims, strict=True)), monotonic() + (patience or math.inf)
        host.channel.send(Start(slots, start_by, cells, claims))
        host.held |= sent
        host.slots, host.taken = slots, host.taken + len(claims)
        host.retiring |= host.taken >= (self._options.max_jobs_per_process or math.inf)
        if self._timeouts:
            host.timeouts |= {
                cell: t for cell, claim in sent.items() if (t := self._timeouts.get(claim.job_id))
            }
        if patience:
            self._batches.append((start_by + _BOARD_LAG, patience == SLOT_PATIENCE, host, sent))

    def _next_deadline(self) -> float:
        now, board = monotonic(), self.pool.board
        times = [batch[0] for batch in self._batches]
        if self._waiting:
            times.append(self._waiting[0].claimed_at + AHEAD_PATIENCE)
        if self._homeless:
            times.append(now + _SOLO_TURNOVER)
        for host in self.pool.hosts:
            times += [(board[cell] or now) + timeout for cell, timeout in host.timeouts.items()]
            times += [max(kill_at, now + _BOARD_LAG) for _, kill_at in host.stopping.values()]
        return min(times, default=math.inf)

    def _give_back(self, claimed_before: float) -> None:
        while self._waiting and self._waiting[0].claimed_at < claimed_before:
            self.ended.append((self._waiting.popleft(), Outcome(Ending.UNSTARTED)))

    def _take_back(self, now: float) -> None:
        self._give_back(now - AHEAD_PATIENCE)
        batches, self._batches = self._batches, []
        for batch in batches:
            expires_at, had_slots, host, sent = batch
            if host.held and now < expires_at:
                self._batches.append(batch)
                continue
            for cell in sent.keys() & host.held.keys():
                if host.held[cell] is sent[cell] and not self.pool.board[cell]:
                    host.revoked.add(cell)
                    host.stalled |= had_slots
                    self._finish(host, cell, Outcome(Ending.UNSTARTED))

    def _enforce(self, host: Host, now: float) -> None:
        board = self.pool.board
        for cell in [cell for cell, timeout in host.timeouts.items() if 0 < board[cell] <= now - timeout]:
            self._stop(
                host,
                cell,
                Ending.TIMED_OUT,
                0 if host.held[cell].job_id in self._needs_killing else STOP_GRACE,
            )
        overdue = [
            cell for cell, (_, kill_at) in host.stopping.items() if board[cell] and kill_at <= monotonic()
        ]
        if overdue and host.can_kill:
            self.pool.end(host)
        elif not host.can_kill:
            for cell in overdue:
                host.stopping[cell] = (host.stopping[cell][0], math.inf)

    def _stop(self, host: Host, cell: int, ending: Ending, grace: float) -> None:
        host.timeouts.pop(cell, None)
        if cell not in host.stopping:
            host.stopping[cell] = (ending, monotonic() + grace)
            if grace:
                host.channel.send(Stop(cell, ending))

    def _on_report(self, host: Host, report: Report) -> None:
        board = self.pool.board
        plain = not (host.timeouts or host.stopping or host.revoked)
        for cell, outcome in zip(report.cells, report.outcomes, strict=True):
            board[cell] = 0.0
            if plain:
                self.ended.append((host.held.pop(cell), outcome))
            elif cell in host.revoked:
                host.revoked.remove(cell)
            else:
                self._finish(host, cell, outcome)
        self._cells += report.cells
        host.stalled &= bool(host.revoked)
        host.idle_since = monotonic()
        if host.solo:
            self._solo_freed_at = host.idle_since

    def _on_end(self, host: Host, how: str) -> None:
        board, now = self.pool.board, monotonic()
        started = [cell for cell in host.held if board[cell]]
        cells = [*host.held, *host.revoked]
        # Only a run that had the process to itself can be blamed for its death.
        unasked = Ending.LOST if len(started) == 1 else Ending.BYSTANDER
        for cell in list(host.held):
            if not board[cell]:
                self._finish(host, cell, Outcome(Ending.UNSTARTED))
            elif cell in host.stopping:
                self._finish(host, cell, Outcome(host.stopping[cell][0], board[cell], now))
            else:
                self._finish(host, cell, Outcome(unasked, board[cell], now, f"Its process {how}."))
        for cell in cells:
            board[cell] = 0.0
        self._cells += cells

    def _finish(self, host: Host, cell: int, outcome: Outcome) -> None:
        claim = host.held.pop(cell)
        host.timeouts.pop(cell, None)
        if (stop := host.stopping.pop(cell, None)) and outcome.ending is stop[0]:
            why = _STOPPED.get(stop[0]) or f"Timed out after {self._timeouts[claim.job_id]:g} s."
            outcome.error = storable_text(f"{why}\n\n{outcome.error}") if outcome.error else why
        self.ended.append((claim, outcome))

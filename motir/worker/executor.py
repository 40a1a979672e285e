"""Claims in, outcomes out: which host gets which claim, and when."""

import math
from collections import deque
from collections.abc import Iterator
from time import monotonic

from motir.domain.registry import Registry
from motir.domain.run import Claim
from motir.domain.settlement import Ending, Outcome
from motir.worker.hosts import Host, Launch
from motir.worker.messages import Start
from motir.worker.options import WorkerOptions
from motir.worker.overseer import AHEAD_PATIENCE, Overseer

# While the whole line for solo hosts is served within this time, reuse is better than a new host.
_SOLO_TURNOVER = 0.05
_FEEDING, _FEEDING_PAUSE = 0.01, 0.001


class Executor:
    """At most `concurrency` runs at a time, across all hosts. Ended ones collect in `ended`."""

    def __init__(self, registry: Registry, options: WorkerOptions, launch: Launch | None) -> None:
        self._overseer = Overseer(registry, options, launch)
        self.ended, self.pool = self._overseer.ended, self._overseer.pool
        self._options = options
        self._needs_killing = self._overseer.needs_killing
        self._isolates = launch is not None
        self._waiting: deque[Claim] = deque()  # for a slot
        self._homeless: deque[Claim] = deque()  # has a slot, and waits for a solo host
        self._draining = False
        self._solo_fed_at = 0.0
        self._last_in_line: Claim | None = None
        self._in_line_since = 0.0
        expects_solo = self._needs_killing or any(
            s.defaults.max_attempts == 1 for s in registry.jobs.values()
        )
        self.pool.provide(1 if self._isolates and expects_solo else 0)

    def __len__(self) -> int:
        return len(self._waiting) + len(self._homeless) + sum(len(host.held) for host in self.pool.hosts)

    def __iter__(self) -> Iterator[Claim]:
        yield from self._waiting
        yield from self._homeless
        for host in self.pool.hosts:
            yield from host.held.values()

    def room(self, ahead: int) -> tuple[int, int]:
        """How many claims could start at once, and how many more may wait."""
        if not any(self._isolates or not host.stalled for host in self._shared_hosts()):
            return 0, 0
        unheld = self._options.concurrency - len(self)
        total = min(unheld + ahead, len(self._overseer.free_cells) - len(self._waiting) - len(self._homeless))
        free = max(min(unheld, total), 0)
        return free, max(total - free, 0)

    def submit(self, claims: list[Claim]) -> None:
        self._waiting.extend(claims)
        self._dispatch()

    def wait(self, until: float) -> None:
        """Sleep until then at most, or until there is news, and act on it."""
        if self._waiting:
            until = min(until, self._waiting[0].claimed_at + AHEAD_PATIENCE)
        if self._homeless:
            until = min(until, monotonic() + _SOLO_TURNOVER)
        self._overseer.wait(until)
        now = monotonic()
        self._give_back(self._waiting, claimed_before=now - AHEAD_PATIENCE)
        if self.pool.failure:
            self._give_back(self._homeless)
        self._dispatch()
        self._feed_solo_hosts()
        self.pool.provide(self._solo_hosts_wanted(), shared=not self._draining)

    def stop(self, endings: dict[tuple[int, int], Ending]) -> None:
        """Stop the runs with these (id, token)."""
        for line in (self._waiting, self._homeless):
            for claim in [claim for claim in line if (claim.id, claim.token) in endings]:
                line.remove(claim)
                self.ended.append((claim, Outcome(Ending.UNSTARTED)))
        self._overseer.stop(endings)

    def drain(self) -> None:
        """Give back what was claimed ahead. What has a slot still runs."""
        self._draining = True
        self._give_back(self._waiting)
        for host in self.pool.hosts:
            if host.held and not host.solo:
                host.channel.send(Start(0, 0.0, [], []))

    def abandon(self) -> None:
        """End the hosts that still hold runs. Sync code in this process is left running."""
        for host in [host for host in self.pool.hosts if host.held]:
            self.pool.end(host)

    def _shared_hosts(self) -> list[Host]:
        return [host for host in self.pool.hosts if host.ready and not (host.solo or host.retiring)]

    def _dispatch(self) -> None:
        if self._waiting:
            self._fill_slots()
        for host in self.pool.hosts:
            if self._homeless and host.solo and host.ready and not (host.held or host.retiring):
                self._send(host, [self._homeless.popleft()], 1)
                self._solo_fed_at = monotonic()

    def _solo_hosts_wanted(self) -> int:
        """Times one run at a time, from the end of the line to its host."""
        if self._last_in_line not in self._homeless:
            self._last_in_line = self._homeless[-1] if self._homeless else None
            self._in_line_since = monotonic()
        return len(self._homeless) if monotonic() - self._in_line_since > _SOLO_TURNOVER else 0

    def _feed_solo_hosts(self) -> None:
        """While they finish faster than a statement does, let their outcomes pile up into a batch."""
        until = monotonic() + _FEEDING
        while self._homeless and (now := monotonic()) < min(until, self._solo_fed_at + _FEEDING_PAUSE):
            self._overseer.wait(now + _FEEDING_PAUSE)
            self._dispatch()

    def _fill_slots(self) -> None:
        """In the order of the claim: a run that has to wait holds back those behind it."""
        free = self._options.concurrency - len(self._homeless) - sum(host.busy for host in self.pool.hosts)
        shared = [host for host in self._shared_hosts() if not host.stalled]
        all_solo = not shared and any(host.stalled for host in self.pool.hosts)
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

    def _share(self, batch: list[Claim], hosts: list[Host], free: int) -> None:
        """Each free slot goes to the least busy host. Further runs are dealt to those that have a slot."""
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
                self._send(host, claims, slots[host], ahead=bool(ahead))

    def _send(self, host: Host, claims: list[Claim], slots: int, *, ahead: bool = False) -> None:
        self._overseer.send(host, claims, slots, ahead=ahead)
        host.taken += len(claims)
        host.retiring |= host.taken >= (self._options.max_jobs_per_process or math.inf)

    def _give_back(self, line: deque[Claim], *, claimed_before: float = math.inf) -> None:
        while line and line[0].claimed_at < claimed_before:
            self.ended.append((line.popleft(), Outcome(Ending.UNSTARTED)))

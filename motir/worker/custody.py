"""The jobs in one worker's hands: claiming them, settling them, and checking that they are still its own."""

import logging
import secrets
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy.exc import DataError

from motir.domain.bounds import storable_text
from motir.domain.clock import Clock
from motir.domain.registry import Registry
from motir.domain.run import Claim
from motir.domain.settlement import Ending, Outcome, Settlement, judge, screen
from motir.repository.job_queue import JobQueueRepository
from motir.repository.settling import Settled
from motir.services.timekeeping import pinned
from motir.worker.executor import Executor
from motir.worker.journal import log_settled
from motir.worker.pace import Pace

log = logging.getLogger("motir.worker")

Observer = Callable[[Sequence[Settlement]], None]

_SETTLE_ROWS = 4000
_SETTLE_CHARACTERS = 8_000_000


class Custody:
    """Outcomes stay here until the database has taken them."""

    def __init__(
        self,
        worker_id: int,
        registry: Registry,
        clock: Clock,
        executor: Executor,
        observers: Sequence[Observer],
    ) -> None:
        #: Whether a claim might find something.
        self.hungry = True
        self._worker_id = worker_id
        self._jobs = registry.jobs
        self._job_ids = list(registry.jobs)
        self._clock = clock
        self._executor = executor
        self._observers = observers
        self._pace = Pace()
        self._unsettled: list[Settlement] = []
        self._claiming = False

    @property
    def has_outcomes(self) -> bool:
        return bool(self._unsettled or self._executor.ended)

    @property
    def is_empty(self) -> bool:
        """False also while a claim's answer is unknown."""
        return not (self._claiming or self.has_outcomes or len(self._executor))

    def appetite(self) -> tuple[int, int]:
        """How many to claim for free slots, and how many more."""
        if not self.hungry:
            return 0, 0
        free, spare = self._executor.room(self._pace.ahead())
        return free, self._pace.ask_for(free, spare)

    def claim(self, repository: JobQueueRepository, queues: Sequence[str]) -> int:
        free, ahead = self.appetite()
        if not (free or ahead):
            return 0
        self._claiming = True
        claims = repository.claiming.claim(
            worker_id=self._worker_id,
            token=secrets.randbits(53),
            job_ids=self._job_ids,
            queues=queues,
            free=free,
            ahead=ahead,
            now=pinned(self._clock),
        )
        runnable = []
        for claim in claims:
            if refusal := screen(claim, self._jobs[claim.job_id]):
                self._executor.ended.append((claim, Outcome(refusal)))
            else:
                runnable.append(claim)
        self._executor.submit(runnable)
        self._claiming = False
        self._pace.claimed(free, len(claims))
        self.hungry = len(claims) >= free
        return len(claims)

    def judge_batch(self) -> list[Settlement]:
        """The next outcomes to `write`. They are offered again until `settled` is told of them."""
        ended, jobs = self._executor.ended, self._jobs
        self._pace.observe([outcome for _, outcome in ended])
        self._unsettled += [
            (claim, outcome, judge(claim, outcome, jobs.get(claim.job_id))) for claim, outcome in ended
        ]
        ended.clear()
        batch = self._unsettled[:_SETTLE_ROWS]
        while (
            len(batch) > 1 and sum([len(o.result or o.error or "") for _, o, _ in batch]) > _SETTLE_CHARACTERS
        ):
            batch = batch[: len(batch) // 2]
        return batch

    def settled(self, batch: list[Settlement], ids: list[int]) -> None:
        """`ids` are those that passed the fence."""
        del self._unsettled[: len(batch)]
        if len(ids) < len(batch):
            written = set(ids)
            if late := [
                claim.id for claim, outcome, _ in batch if claim.id not in written and outcome.started
            ]:
                log.warning("Ignored the outcomes of jobs that were no longer this worker's: %s", late[:20])
            batch = [settlement for settlement in batch if settlement[0].id in written]
        log_settled(batch)
        for observer in self._observers:
            try:
                observer(batch)
            except Exception:
                log.exception("A worker's observer failed")

    def verify(self, held: Sequence[Sequence[Any]]) -> None:
        """Compare with the rows that the database says run here, as (id, token, cancel_requested)."""
        cancelled = {(id, token): flag for id, token, flag in held}
        running = {(claim.id, claim.token) for claim in self._executor}
        endings = dict.fromkeys(running - cancelled.keys(), Ending.LOST)
        endings |= {key: Ending.CANCELLED for key, flag in cancelled.items() if flag}
        if endings:
            self._executor.stop(endings)
        # A claim that committed, but whose answer was lost with its connection.
        finished = {(claim.id, claim.token) for claim, _, _ in self._unsettled}
        finished |= {(claim.id, claim.token) for claim, _ in self._executor.ended}
        for id, token in cancelled.keys() - running - finished:
            self._executor.ended.append((Claim(token, 0.0, id, "", 0, 0), Outcome(Ending.UNSTARTED)))
        self._claiming = False

    def adopt_lost(self, abandoned: list[Claim]) -> None:
        """Take on dead workers' jobs, to settle them as lost."""
        cause = "Its worker stopped renewing its lease."
        self._executor.ended += [(claim, Outcome(Ending.LOST, error=cause)) for claim in abandoned]

    def write(self, repository: JobQueueRepository, batch: list[Settlement]) -> Settled:
        """Halves a batch that the database refuses, so that only the outcome at fault loses anything."""
        try:
            return repository.settling.settle(batch, pinned(self._clock))
        except (DataError, UnicodeError):
            if len(batch) == 1:
                _make_storable(batch[0][1])
                return repository.settling.settle(batch, pinned(self._clock))
        half = len(batch) // 2
        first, second = self.write(repository, batch[:half]), self.write(repository, batch[half:])
        return Settled(first.ids + second.ids, first.stirred or second.stirred)


def _make_storable(outcome: Outcome) -> None:
    """Most likely the database's encoding lacks a character."""
    if outcome.result:
        outcome.result = None
        outcome.error = "The job succeeded, but its result was not stored: the database cannot hold it."
    if outcome.error:
        outcome.error = storable_text(outcome.error.encode("ascii", "backslashreplace").decode())

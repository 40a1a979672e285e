"""A worker that moves only when it is asked to, over the real tick, claim, attempt and settle."""

import math
import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta

from motir.app.application import App
from motir.domain.clock import INSTANT
from motir.domain.errors import InvalidPayload, RoutingNotConfigured
from motir.domain.retry import Retry
from motir.domain.routing import is_configured
from motir.domain.run import Claim
from motir.domain.settlement import Ending, Outcome, judge, screen
from motir.repository.job_queue import JobQueueRepository
from motir.services.admitter import Admitter
from motir.services.scheduler import SchedulerService
from motir.testing.clock import FakeClock
from motir.testing.handlers import Handlers

_WORKER_ID = 0


class InlineWorker:
    """Runs one job at a time. It enforces no timeout, and neither reaps nor prunes."""

    def __init__(self, app: App, clock: FakeClock) -> None:
        if app.registry.schedules() and not is_configured(app.routing):
            raise RoutingNotConfigured
        self.job_ids = list(app.registry.jobs)
        self._app = app
        self._clock = clock
        self._admitter = Admitter(app.registry, clock)
        self._room_in = math.inf
        self._scheduler = SchedulerService(
            app.registry, app.repositories, clock, app.routing, require_schedules=False
        )
        self._scheduler.start()

    def work_until(self, end: datetime, handlers: Handlers, raise_errors: bool) -> Iterator[int]:
        """Stop the clock at each instant at which something is due, and yield the id of each job run."""
        with self._app.database.repository() as repository:
            while True:
                self._tick()
                while claim := self._claim(repository):
                    if self._run(repository, claim, handlers, raise_errors):
                        yield claim.id
                # A handler may have put a schedule that is due, or moved the clock.
                if self._tick():
                    continue
                if self._clock.now() >= end:
                    return
                self._clock.set(min([end, *self._coming(repository)]))

    def _tick(self) -> bool:
        result = self._scheduler.tick()
        if result.failed:
            raise result.failed[0].error
        return bool(result.enqueued) or self._scheduler.behind

    def _claim(self, repository: JobQueueRepository) -> Claim | None:
        now = self._clock.now()
        while repository.admission.promote(now):
            pass
        while self._admitter.turns(repository)[1] == 0:
            pass
        while (room_in := self._admitter.limits(repository)[1]) == 0:
            pass
        self._room_in = room_in
        queues = repository.surveying.survey(_WORKER_ID, now).ready_queues
        if not queues:
            return None
        claims = repository.claiming.claim(
            worker_id=_WORKER_ID,
            token=secrets.randbits(53),
            job_ids=self.job_ids,
            queues=queues,
            free=1,
            now=now,
        )
        return claims[0] if claims else None

    def _run(
        self, repository: JobQueueRepository, claim: Claim, handlers: Handlers, raise_errors: bool
    ) -> bool:
        spec = self._app.registry.jobs[claim.job_id]
        refusal = screen(claim, spec)
        outcome, error = (Outcome(refusal), None) if refusal else handlers.attempt(claim)
        repository.settling.settle([(claim, outcome, judge(claim, outcome, spec))], self._clock.now())
        if outcome.ending is Ending.UNFIT:
            error = InvalidPayload(outcome.error)
        if error is not None and not isinstance(error, Retry):
            error.add_note(f"In job {claim.job_id!r} #{claim.id}, attempt {claim.attempt}.")
            # Ctrl-C and pytest.fail are for the test runner, whatever the test asked.
            if raise_errors or not isinstance(error, Exception):
                raise error
        return not refusal and outcome.ending is not Ending.UNFIT

    def _coming(self, repository: JobQueueRepository) -> list[datetime]:
        now = self._clock.now()
        found = repository.surveying.survey(_WORKER_ID, now)
        instants = [found.next_run_at, found.next_fire_at]
        if self._room_in < math.inf:
            instants.append(now + timedelta(seconds=self._room_in))
        return [max(instant, now + INSTANT) for instant in instants if instant]

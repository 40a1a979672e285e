"""The one loop: renew, settle, tick, survey, admit, claim, reap, prune, then sleep until one is due."""

import logging
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from time import monotonic

from sqlalchemy.exc import SQLAlchemyError

from motir.domain.clock import Clock
from motir.domain.errors import MotirError, RoutingNotConfigured
from motir.domain.registry import Registry
from motir.domain.routing import Routing, is_configured
from motir.domain.settlement import Ending
from motir.domain.states import Wake
from motir.repository.admission import PROMOTION
from motir.repository.database import Database
from motir.repository.job_queue import JobQueueRepository
from motir.services.admitter import Admitter
from motir.services.presence import Presence
from motir.services.retention import Retention
from motir.services.scheduler import SchedulerService
from motir.services.schema import require_current
from motir.services.timekeeping import DatabaseClock, pinned
from motir.worker.contact import Contact
from motir.worker.custody import Custody, Observer
from motir.worker.executor import Executor
from motir.worker.journal import log_start, log_tick
from motir.worker.link import Link
from motir.worker.options import WorkerOptions
from motir.worker.overseer import STOP_GRACE
from motir.worker.sideline import Sideline

log = logging.getLogger("motir.worker")

Duty = Callable[[JobQueueRepository], None]

# After any activity the poll starts again from here and doubles: only some enqueues send a NOTIFY.
_QUICKEST_POLL = 0.05
_LEAST_PATIENCE = 5.0
_WORTH_A_SIDELINE = 150


class Abandoned(Exception):
    """The worker has given up waiting for the loop."""


class Loop:
    """Each duty has a time on the monotonic clock at which it is next due. Only one thread runs them."""

    def __init__(
        self,
        database: Database,
        registry: Registry,
        clock: Clock,
        routing: Routing | None,
        options: WorkerOptions,
        executor: Executor,
        observers: Sequence[Observer],
    ) -> None:
        patience = max(options.lease / 3, _LEAST_PATIENCE)
        self._link = Link(database.connect, patience)
        self.progress_at = monotonic()
        self.started = self.abandoned = False
        #: Set from another thread to begin the drain, and lowered to end its wait.
        self.drain_by: float | None = None
        if isinstance(clock, DatabaseClock):
            clock = DatabaseClock(lambda: self._repository().surveying.database_time())
        self._database, self._registry, self._clock, self._routing = database, registry, clock, routing
        self._options, self._executor = options, executor
        self._presence = Presence(registry, clock, options.lease, options.concurrency, options.queues)
        self.custody = Custody(self._presence.id, registry, clock, executor, observers)
        self._sideline = Sideline(database, patience, self.custody.write)
        self.links = (self._link, self._sideline.link)
        self._scheduler = SchedulerService(
            registry, self._repositories, clock, routing, require_schedules=False
        )
        self._admitter = Admitter(registry, clock)
        self._retention = Retention(options.retention, clock)
        self._declared_queues = sorted({spec.defaults.queue for spec in registry.jobs.values()})
        self._queues: Sequence[str] = options.queues or self._declared_queues
        self._wakes: set[str] = set()
        self._poll = _QUICKEST_POLL
        self._review = False
        self._contact = Contact(options.lease)
        duties = [self._renew, self._settle, self._tick, self._survey, self._promote, self._admit_turns]
        duties += [self._admit_limits, self._claim, self._reap, self._prune]
        self._due: dict[Duty, float] = dict.fromkeys(duties, math.inf)

    @property
    def clock(self) -> Clock:
        return self._clock

    def on_wake(self, wake: str) -> None:
        """From the listener's thread."""
        self._wakes.add(wake)
        self._executor.pool.wake()

    def start(self) -> None:
        """Raises if the database or its schema is not there: only a running worker waits for them."""
        with self._database.explaining():
            require_current(self._database, self._link.open())
            in_python = self._registry.jobs.keys() - self._registry.commands
            if not is_configured(self._routing) and self._repository().schedules.any_for(in_python):
                raise RoutingNotConfigured
            self._scheduler.start(self._presence)
        log_start(self._presence.id, self._registry, self._options, self._routing, self._scheduler.routed)
        self._soon(self._renew, self._options.lease / 3)
        self._soon(self._prune, random.uniform(0.5, 1))
        self._soon(self._survey)
        self.started = True

    def abandon(self) -> None:
        """From another thread, which then takes over the executor."""
        self.abandoned = True
        for link in self.links:
            link.cut()
        self._executor.pool.wake()

    def close(self) -> None:
        self._link.close()
        self._sideline.close()

    def run(self) -> None:
        """Until the drain is over."""
        while self.drain_by is None and not self._executor.pool.failure:
            self._turn(math.inf)
        self.drain_by = self.drain_by or monotonic() + self._options.drain_timeout
        self._drain()
        with self._surviving():
            self._presence.give_up(self._repository())
            self._repository().notifications.send(Wake.SURVEY)

    def _drain(self) -> None:
        assert self.drain_by is not None
        self._due = {duty: self._due[duty] for duty in (self._renew, self._settle, self._survey)}
        self._executor.drain()
        if running := len(self._executor):
            log.info("Draining: waiting up to %g s for %d jobs", self._options.drain_timeout, running)
        while not self.custody.is_empty and monotonic() < self.drain_by:
            self._turn(self.drain_by)
        self._executor.stop({(claim.id, claim.token): Ending.DRAINED for claim in self._executor})
        give_up_at = monotonic() + STOP_GRACE
        while len(self._executor) and monotonic() < give_up_at:
            self._turn(give_up_at)
        self._executor.abandon()
        if not self._sideline.wait():
            self._sideline.link.cut()  # what little time is left belongs to the main connection
        while not self.custody.is_empty:
            self._turn(math.inf)

    def _turn(self, until: float) -> None:
        if self.abandoned:
            raise Abandoned
        self._note_work()
        next_duty = max(min(self._due.values()), self._contact.retry_at)
        self._executor.wait(min(next_duty, until, monotonic() + self._options.poll_interval))
        self.progress_at = monotonic()
        while self._wakes:
            self.custody.hungry = True
            self._stir(0 if self._wakes.pop() == Wake.SURVEY else _QUICKEST_POLL)
        if self.progress_at < self._contact.retry_at:
            return
        with self._surviving():
            for duty in self._due:
                if duty in (self._settle, self._claim):
                    self._note_work()
                if self._due[duty] <= monotonic():
                    self._due[duty] = math.inf
                    duty(self._repository())
            self._contact.worked()

    def _note_work(self) -> None:
        if self.custody.has_outcomes:
            self._soon(self._settle)
        if self.drain_by is None and any(self.custody.appetite()):
            self._soon(self._claim)

    def _soon(self, duty: Duty, delay: float = 0.0) -> None:
        if duty in self._due:
            self._due[duty] = min(self._due[duty], monotonic() + delay)

    def _at(self, duty: Duty, instant: datetime | None) -> None:
        if instant is not None:
            wait = (instant - self._clock.now()).total_seconds()
            # An injected clock may stand still or jump, so only a survey can tell that its time has come.
            if wait <= 0 or isinstance(self._clock, DatabaseClock):
                self._soon(duty, wait)

    def _stir(self, delay: float = 0.0) -> None:
        self._poll = _QUICKEST_POLL
        self._soon(self._survey, delay)

    def _renew(self, repository: JobQueueRepository) -> None:
        self._soon(self._renew, self._options.lease / 3)
        self._presence.renew(repository)
        self._contact.renewed()
        self._sideline.close_if_idle()
        self._review = True
        self._soon(self._tick)
        self._soon(self._reap)

    def _settle(self, repository: JobQueueRepository) -> None:
        batch, written = self._sideline.batch or self.custody.judge_batch(), None
        if not self._sideline.batch and len(batch) >= _WORTH_A_SIDELINE and self._sideline.take(batch):
            self._claim(repository)
        if self._sideline.batch:
            if not self._sideline.wait():
                return  # the other duties go on, and the next turn looks again
            written = self._sideline.collect()
        written = written or self.custody.write(repository, batch)
        self.custody.settled(batch, written.ids)
        if written.stirred:
            self._stir()

    def _tick(self, repository: JobQueueRepository) -> None:
        review, self._review = self._review, False
        result = self._scheduler.step(review=review)
        if self._scheduler.behind:
            self._soon(self._tick)
        if result.enqueued or result.skipped:
            self.custody.hungry = True
            self._stir(_QUICKEST_POLL / 10)
            self._claim(repository)  # before the log, which may be slow
        log_tick(result)

    def _survey(self, repository: JobQueueRepository) -> None:
        self._soon(self._survey, min(self._poll, self._options.poll_interval))
        self._poll = min(self._poll * 2, self._options.poll_interval)
        found = repository.surveying.survey(self._presence.id, pinned(self._clock))
        if isinstance(self._clock, DatabaseClock):
            self._clock.observe(found.database_time)
        self.custody.verify(found.held or ())
        if ready := [name for name in found.ready_queues or () if name in (self._options.queues or [name])]:
            self.custody.hungry = True
        self._queues = self._options.queues or sorted({*self._declared_queues, *ready})
        self._at(self._promote, found.next_run_at)
        self._at(self._tick, found.next_fire_at)
        self._at(self._tick, found.first_fire_at)
        wanted = (self._scheduler.watch(), found.awaits_turn, found.awaits_limit, found.lapsed_lease)
        for duty, is_wanted in zip(
            (self._tick, self._admit_turns, self._admit_limits, self._reap), wanted, strict=True
        ):
            if is_wanted:
                self._soon(duty)

    def _promote(self, repository: JobQueueRepository) -> None:
        if promoted := repository.admission.promote(pinned(self._clock)):
            self.custody.hungry = True
            self._stir(_QUICKEST_POLL / 10)
        if promoted == PROMOTION:
            self._soon(self._promote)

    def _admit_turns(self, repository: JobQueueRepository) -> None:
        self._admitted(self._admit_turns, *self._admitter.turns(repository))

    def _admit_limits(self, repository: JobQueueRepository) -> None:
        self._admitted(self._admit_limits, *self._admitter.limits(repository))

    def _admitted(self, duty: Duty, count: int, again_in: float) -> None:
        self._soon(duty, again_in)
        if count:
            self.custody.hungry = True
            self._stir(_QUICKEST_POLL)

    def _claim(self, repository: JobQueueRepository) -> None:
        if self.drain_by is None and self.custody.claim(repository, self._queues) and not self.custody.hungry:
            self._stir(_QUICKEST_POLL)

    def _reap(self, repository: JobQueueRepository) -> None:
        if not self._contact.is_steady:
            return
        abandoned = repository.leasing.abandoned(pinned(self._clock))
        if not abandoned:
            repository.leasing.forget_lapsed(pinned(self._clock))
        elif self._contact.is_steady:  # the statement itself may have sat out a freeze
            self.custody.adopt_lost(abandoned)
            self._soon(self._reap)

    def _prune(self, repository: JobQueueRepository) -> None:
        self._soon(self._prune, self._retention.step(repository))

    def _repository(self) -> JobQueueRepository:
        connection = self._link.open()
        if self.abandoned:
            raise Abandoned
        return JobQueueRepository(connection, self._database.schema)

    @contextmanager
    def _repositories(self) -> Iterator[JobQueueRepository]:
        yield self._repository()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Whatever the database does, reconnect. A read-only server fails the renewal, and is left again."""
        try:
            yield
        except (SQLAlchemyError, MotirError) as error:
            self._link.close()
            if self.abandoned:
                raise Abandoned from None
            self._contact.failed(error)
            self._soon(self._renew)
            self._soon(self._prune, 60)
            self._stir()

"""The tick."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from motir.domain.bounds import one_line
from motir.domain.clock import Clock, as_utc
from motir.domain.cron import Cron
from motir.domain.errors import EmptyRegistryError, InvalidCron, MotirError, RoutingNotConfigured
from motir.domain.planning import LONG_BACKLOG, ON_TIME, Plan, cursor_of, plan
from motir.domain.registry import Registry
from motir.domain.results import FailedTick, SkippedTick, Tick, TickResult
from motir.domain.routing import Routing
from motir.domain.schedule import jitter_offset
from motir.domain.states import CatchUp, Overlap
from motir.repository.job_queue import JobQueueRepository
from motir.repository.ticking import Due, Move
from motir.services.declaring import Declarer
from motir.services.presence import Presence
from motir.services.route_watch import RouteWatch

log = logging.getLogger("motir.scheduler")

Repositories = Callable[[], AbstractContextManager[JobQueueRepository]]

# A scheduler without a worker counts as alive for this long after a tick: enough for one a minute.
_LEASE = 150.0
_STEP_SCHEDULES = 2500
_PASS_FIRES = 10_000
_PLANS_KEPT = timedelta(seconds=5)
_UNBOUNDED = 2**62
_BEGINNING = (datetime(1000, 1, 1, tzinfo=UTC), "")


class SchedulerService:
    """Turns due schedules into rows. It owns no thread or timer, and any number may run at once."""

    _declarer: Declarer
    _routes: RouteWatch

    def __init__(
        self,
        registry: Registry,
        repositories: Repositories,
        clock: Clock,
        routing: Routing | None,
        *,
        require_schedules: bool = True,
    ) -> None:
        #: Whether the last `step` left due fires for the next.
        self.behind = False
        self._registry = registry
        self._repositories = repositories
        self._clock = clock
        self._routing = routing
        self._require_schedules = require_schedules
        self._started_at: datetime | None = None
        self._after = _BEGINNING
        # These last through the steps of one pass over the due schedules.
        self._deferred = False
        self._budget = 0
        self._plans: dict[Any, Plan] = {}
        self._planned_at = _BEGINNING[0]
        self._reported_routed: set[str] = set()
        self._logged: set[tuple[str, str]] = set()

    def start(self, presence: Presence | None = None) -> None:
        """Store the declared schedules. A worker passes its own presence, and renews it."""
        if self._require_schedules:
            require_schedules(self._registry)
        self._presence = presence or Presence(self._registry, self._clock, _LEASE)
        self._renewed_at = now = self._now()
        self._routes = RouteWatch(self._routing, self._registry)
        self._routes.ask(now)
        self._declarer = Declarer(self._registry, self._presence.lease, now)
        with self._repositories() as repository:
            self._presence.join(repository)
            self._declarer.introduce(repository, now)
            self._report_routing(repository, now, again=True)
        self._started_at = now

    def tick(self) -> TickResult:
        """Enqueue what every routed schedule owes, up to a batch each, with one NOTIFY if anything was."""
        if self._started_at is None:
            raise MotirError("tick() was called before start(). Call start() once, then tick().")
        now = self._now()
        with self._repositories() as repository:
            if now - self._renewed_at >= timedelta(seconds=_LEASE / 30):
                self._presence.renew(repository)
                self._renewed_at = now
            self._after = _BEGINNING
            result = self._step(repository, now, True, _UNBOUNDED, _UNBOUNDED)
        # In a transaction of its own, because it waits for racing ticks and must hold no lock of theirs.
        listed = {item.schedule_id for item in (*result.enqueued, *result.already_queued, *result.failed)}
        if others := (self._declarer.schedules.keys() & self._routes.since.keys()) - listed:
            with self._repositories() as repository:
                for id, cron, timezone, fire in repository.ticking.last_enqueued(others):
                    if _most_recent(cron, timezone, now) == fire:
                        result.already_queued.append(Tick(id, fire.astimezone(UTC), timezone=timezone))
        return result

    def step(self, *, review: bool) -> TickResult:
        """A worker's tick: a bounded share of the due schedules. `review` also checks what is declared."""
        with self._repositories() as repository:
            return self._step(repository, self._now(), review, _STEP_SCHEDULES, _PASS_FIRES)

    @property
    def routed(self) -> set[str]:
        """The jobs that the predicate accepted when it was last asked."""
        return set(self._routes.since)

    def watch(self) -> bool:
        """Ask the routing predicate, without a statement. True if a step is wanted though nothing is due."""
        self._routes.ask(self._now())
        return bool(self._declarer.outvoted) or self._routes.since.keys() != self._reported_routed

    def _step(
        self, repository: JobQueueRepository, now: datetime, review: bool, most: int, budget: int
    ) -> TickResult:
        result, moves = TickResult(), []
        # Carrying on after the last one read, so that schedules which cannot move starve no others.
        after, self._after, self.behind = self._after, _BEGINNING, False
        if after is _BEGINNING:
            self._budget, self._deferred = budget, False
        if after is _BEGINNING or now - self._planned_at > _PLANS_KEPT:
            self._plans, self._planned_at = {}, now
        self._routes.ask(now)
        if review or self._declarer.outvoted:
            self._declarer.reconcile(repository, now)
        self._report_routing(repository, now, again=review)
        due = repository.ticking.due(now, [*self._routes.since, *self._routes.errors], after, most)
        for schedule in due:
            # Backlogs sort first. Once they have had their share, the pass hurries on to the other schedules.
            if self._budget <= 0 and _has_backlog(schedule, now):
                self._deferred = True
            elif move := self._move(schedule, now, result):
                moves.append(move)
                self._budget -= len(move.plan.fires)
        if len(due) == most:
            self._after = (due[-1].next_fire_at, due[-1].id)
        else:
            self._plans = {}
        self.behind = self._deferred or self._after is not _BEGINNING
        if moves:
            self._advance(repository, moves, now, result)
        return result

    def _move(self, due: Due, now: datetime, result: TickResult) -> Move | None:
        error = self._routes.errors.get(due.job_id)
        if due.digest is not None and (
            due.id not in self._declarer.schedules or isinstance(error, RoutingNotConfigured)
        ):
            return None
        if error is None:
            offset = jitter_offset(due.id, due.jitter)
            routed_from = self._routes.routed_from(due.job_id, due.unrouted_at)
            max_delay = due.max_delay and due.max_delay + offset
            try:
                # Thousands of tenants share a few expressions, zones and cursors.
                key = (due[5:], routed_from, max_delay)
                owed = self._plans.get(key) or self._plans.setdefault(
                    key, self._plan(due, now, routed_from, max_delay)
                )
            except ValueError as invalid:
                error = invalid
            else:
                job = self._registry.jobs[due.job_id].defaults
                if len(owed.fires) > LONG_BACKLOG:
                    job = job._replace(priority=job.priority - 1)
                return Move(due, owed, job, offset)
        result.failed.append(FailedTick(due.id, due.next_fire_at.astimezone(UTC), error))
        if (due.job_id, str(error)) not in self._logged:
            self._logged.add((due.job_id, str(error)))
            cause = str(error) if isinstance(error, MotirError) else repr(error)
            log.error("Schedule %s cannot fire: %s", one_line(due.id), one_line(cause))
        return None

    def _plan(self, due: Due, now: datetime, routed_from: datetime | None, max_delay: float | None) -> Plan:
        cron = Cron(due.cron, due.timezone)
        return plan(
            cron,
            CatchUp(due.catch_up),
            cursor_of(cron, due.last_scheduled_for, due.next_fire_at, now),
            now,
            started_at=self._started_at or now,
            routed_from=routed_from,
            max_delay=max_delay,
            room=int(not due.busy) if due.overlap == Overlap.SKIP else None,
        )

    def _advance(
        self, repository: JobQueueRepository, moves: list[Move], now: datetime, result: TickResult
    ) -> None:
        moved, inserted = repository.ticking.advance(moves, now)
        for due, owed, _, _ in moves:
            if due.id not in moved:
                continue
            self.behind |= owed.next_fire_at <= now
            for fire in owed.fires:
                ticks = result.enqueued if (due.id, fire.timestamp()) in inserted else result.already_queued
                ticks.append(Tick(due.id, fire, timezone=due.timezone))
            for first, last, reason in owed.drops:
                result.skipped.append(SkippedTick(due.id, last, first, reason, timezone=due.timezone))

    def _report_routing(self, repository: JobQueueRepository, now: datetime, *, again: bool) -> None:
        if self._routes.unrouted:
            repository.declarations.report_routing(self._routes.unrouted, False, now)
        routed = self.routed
        if news := routed if again else routed - self._reported_routed:
            repository.declarations.report_routing(news, True, now)
        self._reported_routed = routed

    def _now(self) -> datetime:
        return as_utc("The clock's time", self._clock.now())


def require_schedules(registry: Registry) -> None:
    if not registry.schedules():
        raise EmptyRegistryError(
            "No scheduled job is registered: the module that declares the jobs was probably never imported. "
            "Import it before starting. If this app has no cron jobs in code on purpose, pass "
            "require_schedules=False to motir.App."
        )


def _has_backlog(due: Due, now: datetime) -> bool:
    """Whether it is late, and owes more than one fire."""
    return (
        due.catch_up == CatchUp.ALL
        and now - due.next_fire_at > ON_TIME
        and _most_recent(due.cron, due.timezone, now) != due.next_fire_at
    )


@lru_cache(maxsize=_STEP_SCHEDULES)
def _most_recent(cron: str, timezone: str, now: datetime) -> datetime | None:
    try:
        return Cron(cron, timezone).previous_at_or_before(now)
    except InvalidCron:
        return None  # the tick that finds it due reports it

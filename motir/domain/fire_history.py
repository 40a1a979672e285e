"""What became of a schedule's recent fires."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import NamedTuple

from motir.domain.clock import INSTANT
from motir.domain.cron import Cron
from motir.domain.errors import InvalidCron
from motir.domain.planning import ON_TIME, UNPLANNED, Drop
from motir.domain.schedule import jitter_offset
from motir.domain.states import DropReason, JobState


class FireOutcome(StrEnum):
    """`late` succeeded, but its last attempt started over a minute late. `missed`: no worker has ticked."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LATE = "late"
    SKIPPED = "skipped"
    MISSED = "missed"
    RUNNING = "running"
    PENDING = "pending"


@dataclass(frozen=True, slots=True)
class Fire:
    """A skipped fire's `reason` is a `DropReason` or "cancelled". `queued_job` is its row's id, if any."""

    at: datetime
    outcome: FireOutcome
    reason: str | None = None
    queued_job: int | None = None


class FireRow(NamedTuple):
    """A fire that the queue holds."""

    at: datetime
    id: int
    state: str
    started_at: datetime | None
    expired: bool


class Trail(NamedTuple):
    """What the database holds of one schedule's fires. Rows and drops are newest first."""

    id: str
    cron: str
    timezone: str
    jitter: float | None
    next_fire_at: datetime
    active_since: datetime
    paused_at: datetime | None
    unrouted_at: datetime | None
    routed: bool
    rows: list[FireRow]
    drops: list[Drop]


def recent(trail: Trail, now: datetime, count: int) -> list[Fire]:
    """Oldest first. A fire behind the cursor with neither row nor record was pruned, and is left out."""
    grace = ON_TIME + timedelta(seconds=jitter_offset(trail.id, trail.jitter))
    sources: list[Iterable[Fire]] = [(_of_row(row, grace) for row in trail.rows)]
    with suppress(InvalidCron):  # health reports it
        cron = Cron(trail.cron, trail.timezone)
        sources += [
            chain.from_iterable(_dropped(cron, drop) for drop in trail.drops),
            _owed(cron, trail, now),
        ]
    # The merge is stable, so the row of a backfill wins over the record that its fire was dropped.
    merged = heapq.merge(*sources, key=attrgetter("at"), reverse=True)
    return [next(same) for _, same in islice(groupby(merged, attrgetter("at")), count)][::-1]


def _of_row(row: FireRow, grace: timedelta) -> Fire:
    if row.state == JobState.CANCELLED:
        return Fire(row.at, FireOutcome.SKIPPED, DropReason.MAX_DELAY if row.expired else row.state, row.id)
    if row.state == JobState.SUCCEEDED and row.started_at and row.started_at - row.at > grace:
        return Fire(row.at, FireOutcome.LATE, None, row.id)
    outcome = FireOutcome.FAILED if row.state == JobState.DEAD else FireOutcome(row.state)
    return Fire(row.at, outcome, None, row.id)


def _dropped(cron: Cron, drop: Drop) -> Iterator[Fire]:
    yield Fire(drop.last, FireOutcome.SKIPPED, drop.reason)
    if drop.reason is not DropReason.EDITED:  # those were fires of another expression
        for at in _back(cron, drop.last - INSTANT, drop.first):
            yield Fire(at, FireOutcome.SKIPPED, drop.reason)


def _owed(cron: Cron, trail: Trail, now: datetime) -> Iterator[Fire]:
    for at in _back(cron, now, trail.active_since if trail.next_fire_at == UNPLANNED else trail.next_fire_at):
        if trail.paused_at:
            yield Fire(at, FireOutcome.SKIPPED, DropReason.PAUSED)
        elif not trail.routed or (trail.unrouted_at and at < trail.unrouted_at):
            yield Fire(at, FireOutcome.SKIPPED, DropReason.ROUTED_ELSEWHERE)
        else:
            yield Fire(at, FireOutcome.PENDING if now - at < ON_TIME else FireOutcome.MISSED)


def _back(cron: Cron, at: datetime, first: datetime) -> Iterator[datetime]:
    while at >= first and (at := cron.previous_at_or_before(at)) >= first:
        yield at
        at -= INSTANT

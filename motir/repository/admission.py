"""How a pending row becomes ready: its time comes, then its schedule's turn, then room under its limits.

Rows that wait at a gate are in an index of their own, so the claim never walks past them. An admission
reads, decides and writes without a transaction. Its write counts itself in the gate's row, and does
nothing unless that count is still as it was read: so each one has seen all the earlier ones.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

import msgspec
from sqlalchemy import Executable, case, cast, exists, func, select, true, tuple_, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.sql.expression import CTE, Subquery

from motir.domain.states import JobState, Stage, Wake
from motir.repository.notifications import notify
from motir.repository.placement import stage_when_due
from motir.repository.sql import (
    BIGINT,
    FLOAT,
    INT,
    JSON,
    NOW,
    TEXT,
    Expression,
    Kind,
    Query,
    Subject,
    among,
    array_literal,
    batch,
    batch_values,
    first,
    gates,
    in_state,
    ledger,
    param,
    pending_at,
    queue,
    seconds,
    word,
)

PAGE = 500
PROMOTION = 5000

# A running job's start is known only as its claim, which may be this much earlier.
_START_SLACK = 0.1
_GRANT: dict[str, Kind] = {"job_id": TEXT, "limit_key": TEXT, "room": INT}


class Line(NamedTuple):
    """A schedule with rows that wait their turn. `head` is the one to admit, if none is in its way."""

    admissions: int
    schedule_id: str
    head: int | None


class Usage(NamedTuple):
    """A job and key with rows that wait for room. `recent` starts count against its rate."""

    admissions: int
    job_id: str
    limit_key: str
    admitted: int
    recent: int
    frees_in: float | None


def _groups(stage: Stage, *names: str) -> Subquery:
    """A page of the distinct values of these columns at a stage, with one index probe for each."""

    def following(values: Sequence[Expression]) -> Query:
        row = queue.alias()
        key = [row.c[name] for name in names]
        return (
            select(*key)
            .where(pending_at(row, stage), tuple_(*key) > tuple_(*values))
            .order_by(*key)
            .limit(word(1))
        )

    walk = select(following([param(name) for name in names]).subquery()).cte("walk", recursive=True)
    step = following(list(walk.c)).lateral()
    walk = walk.union_all(select(step).select_from(walk.join(step, true())))
    return select(walk).limit(word(PAGE)).subquery("page")


def _admissions(stage: Stage) -> Expression:
    counted = select(gates.c.admissions).where(gates.c.stage == word(stage))
    return func.coalesce(counted.scalar_subquery(), word(0))


def _move(rows: Query, stage: Expression) -> CTE:
    return update(queue).where(among(queue.c.id, rows)).values(stage=stage).returning(queue.c.id).cte("moved")


def _count_and_wake(moved: CTE) -> Query:
    return select(func.count(), case((func.count() > word(0), notify(word(Wake.CLAIM))))).select_from(moved)


def _admit(gate: Stage, rows: Query, stage: Expression) -> Executable:
    seen = param("admissions", BIGINT)
    won = (
        insert(gates)
        .values(stage=word(gate), admissions=seen + word(1))
        .on_conflict_do_update(
            index_elements=["stage"], set_={"admissions": seen + word(1)}, where=gates.c.admissions == seen
        )
        .returning(gates.c.stage)
        .cte("won")
    )
    return _count_and_wake(_move(rows.where(exists(won.select())), stage)).add_columns(exists(won.select()))


@cache
def _promote() -> Executable:
    row = queue.alias()
    due = select(row.c.id).where(pending_at(row, Stage.TIME), row.c.run_at <= NOW).order_by(row.c.run_at)
    locked = first(due, word(PROMOTION)).with_for_update(skip_locked=True).subquery()
    rows = select(locked).limit(word(PROMOTION))
    return _count_and_wake(_move(rows, stage_when_due(queue.c.limit_key, queue.c.serial)))


@cache
def _lines() -> Executable:
    page, other = _groups(Stage.TURN, "schedule_id"), queue.alias("other")
    head = (
        select(queue.c.id, queue.c.scheduled_for)
        .where(queue.c.schedule_id == page.c.schedule_id, pending_at(queue, Stage.TURN))
        .order_by(queue.c.scheduled_for, queue.c.id)
        .limit(word(1))
        .lateral("head")
    )
    earlier = (other.c.attempts > word(0)) | (other.c.scheduled_for < head.c.scheduled_for)

    def none_at(stage: Stage, *where: Expression) -> Expression:
        # One stage, in its index's order: EXISTS would be planned as a scan of the table or the schedule.
        found = select(other.c.id).where(
            other.c.schedule_id == page.c.schedule_id,
            other.c.serial,
            in_state(other, JobState.PENDING, JobState.RUNNING),
            other.c.stage == word(stage),
            *where,
        )
        return found.order_by(other.c.scheduled_for, other.c.id).limit(word(1)).scalar_subquery().is_(None)

    is_clear = none_at(Stage.READY) & none_at(Stage.LIMIT) & none_at(Stage.TIME, earlier)
    rows = select(_admissions(Stage.TURN), page.c.schedule_id, case((is_clear, head.c.id)))
    return rows.select_from(page.join(head, true())).order_by(page.c.schedule_id)


@cache
def _admit_heads() -> Executable:
    row = queue.alias()
    # The stage is tested as an expression, so that the rows are found by id alone.
    waiting = func.concat(row.c.state, row.c.stage) == word(JobState.PENDING + Stage.TURN)
    heads = select(row.c.id).where(among(row.c.id, select(batch("head", {"ids": BIGINT}))), waiting)
    return _admit(Stage.TURN, heads.with_for_update(skip_locked=True), stage_when_due(queue.c.limit_key))


@cache
def _usage() -> Executable:
    page = _groups(Stage.LIMIT, "job_id", "limit_key")
    period = seconds(cast(param("periods", JSON).op("->>")(page.c.job_id), FLOAT))
    start = case(
        (in_state(queue, JobState.RUNNING), queue.c.started_at + seconds(param("slack", FLOAT))), else_=NOW
    )
    live = select(
        func.count().label("admitted"),
        func.count().filter(start > NOW - period).label("recent"),
        func.min(start).filter(start > NOW - period).label("oldest"),
    ).where(
        queue.c.job_id == page.c.job_id,
        queue.c.limit_key == page.c.limit_key,
        queue.c.stage == word(Stage.READY),
        in_state(queue, JobState.PENDING, JobState.RUNNING),
    )
    ended = select(func.count().label("recent"), func.min(ledger.c.started_at).label("oldest")).where(
        ledger.c.job_id == page.c.job_id,
        ledger.c.limit_key == page.c.limit_key,
        ledger.c.started_at > NOW - period,
    )
    now_in, lately = live.lateral("live"), ended.lateral("ended")
    frees_in = func.date_part(word("epoch"), func.least(now_in.c.oldest, lately.c.oldest) + period - NOW)
    rows = select(
        _admissions(Stage.LIMIT), page, now_in.c.admitted, now_in.c.recent + lately.c.recent, frees_in
    )
    return rows.select_from(page.join(now_in, true()).join(lately, true())).order_by(*page.c)


@cache
def _admit_granted() -> Executable:
    grant, row = batch("granted", _GRANT), queue.alias()
    taken = (
        select(row.c.id)
        .where(
            pending_at(row, Stage.LIMIT), row.c.job_id == grant.c.job_id, row.c.limit_key == grant.c.limit_key
        )
        .order_by(row.c.priority.desc(), row.c.run_at, row.c.id)
        .limit(grant.c.room)
        .with_for_update(skip_locked=True)
        .lateral("taken")
    )
    rows = select(taken).select_from(grant.join(taken, true())).limit(param("total", INT))
    return _admit(Stage.LIMIT, rows, word(Stage.READY))


class Admission(Subject):
    """Each `admit_*` returns how many rows it moved, or None if another admission came first."""

    def promote(self, now: datetime | None) -> int:
        """Move on the rows whose time has come."""
        return int(self._run(_promote(), now=now).one()[0])

    def lines(self, after: str) -> list[Line]:
        return [Line._make(row) for row in self._run(_lines(), schedule_id=after)]

    def admit_heads(self, admissions: int, ids: Sequence[int]) -> int | None:
        count, _, won = self._run(_admit_heads(), admissions=admissions, ids=array_literal(ids, BIGINT)).one()
        return count if won else None

    def usage(
        self, after: tuple[str, str], periods: Mapping[str, float], now: datetime | None
    ) -> list[Usage]:
        """`periods` has the length of the rate's window for each job that has a rate."""
        result = self._run(
            _usage(),
            job_id=after[0],
            limit_key=after[1],
            periods=msgspec.json.encode(periods).decode(),
            slack=_START_SLACK,
            now=now,
        )
        return [Usage._make(row) for row in result]

    def admit_granted(self, admissions: int, grants: Sequence[tuple[str, str, int]], most: int) -> int | None:
        """A grant is a job, a key and how many of its rows may pass."""
        values = batch_values(_GRANT, grants)
        count, _, won = self._run(_admit_granted(), admissions=admissions, total=most, **values).one()
        return count if won else None

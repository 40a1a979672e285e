"""A tick's two statements: read what is due, then move cursors and insert rows together.

No lock is held between them, so a frozen worker holds up nobody. The write applies only to schedules
that are still as they were read.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    Executable,
    case,
    cast,
    column,
    exists,
    false,
    func,
    insert,
    literal_column,
    null,
    select,
    true,
    tuple_,
    update,
)
from sqlalchemy.sql.expression import CTE, FromClause

from motir.domain.job_spec import JobDefaults
from motir.domain.planning import Drop, Plan
from motir.domain.states import JobState, Overlap, Stage, Wake
from motir.repository.fires import JOB_COLUMNS, insert_fires
from motir.repository.notifications import notify
from motir.repository.sql import (
    BIGINT,
    FLOAT,
    JSON,
    NOW,
    TEXT,
    TIME,
    Expression,
    Kind,
    Subject,
    array_literal,
    batch,
    batch_values,
    drops,
    first,
    in_state,
    known_jobs,
    listed,
    param,
    queue,
    schedules,
    word,
)

# Changes with every write to the row, also one made by hand.
VERSION: Expression = cast(literal_column("scheduled_job_definition.xmin"), TEXT)

_MOVE: dict[str, Kind] = {
    "id": TEXT,
    "version": TEXT,
    "jitter_offset": FLOAT,
    "fires": TEXT,
    "drops": JSON,
    "cursor": TIME,
    "next_fire_at": TIME,
    "newest": TIME,
    **JOB_COLUMNS,
}


class Due(NamedTuple):
    """A schedule whose next fire has come."""

    id: str
    version: str
    job_id: str
    digest: str | None
    jitter: float | None
    cron: str
    timezone: str
    catch_up: str
    overlap: str
    max_delay: float | None
    last_scheduled_for: datetime | None
    next_fire_at: datetime
    busy: bool
    unrouted_at: datetime | None


class Move(NamedTuple):
    """A plan for one due schedule."""

    due: Due
    plan: Plan
    job: JobDefaults
    jitter_offset: float


def insert_drops(source: FromClause) -> CTE:
    """Records what `drops_json` wrote into the source's `drops`."""
    dropped = (
        func.jsonb_to_recordset(source.c.drops)
        .table_valued(column("first", TIME), column("last", TIME), column("reason", TEXT))
        .render_derived("dropped", with_types=True)
    )
    rows = select(source.c.id, *dropped.c, NOW).select_from(source.join(dropped, true()))
    names = ["schedule_id", "first_fire", "last_fire", "reason", "recorded_at"]
    return insert(drops).from_select(names, rows).cte("recorded")


def drops_json(dropped: Sequence[Drop]) -> str | None:
    return msgspec.json.encode([drop._asdict() for drop in dropped]).decode() if dropped else None


@cache
def _due() -> Executable:
    schedule = schedules.c
    unfinished = exists().where(
        queue.c.schedule_id == schedule.id,
        queue.c.serial,
        queue.c.stage.in_([word(stage) for stage in Stage]),  # the index starts with it
        in_state(queue, JobState.PENDING, JobState.RUNNING),
    )
    rows = select(
        schedule.id,
        VERSION,
        *(schedule[name] for name in Due._fields[2:-2]),
        case((schedule.overlap == word(Overlap.SKIP), unfinished), else_=false()),
        select(known_jobs.c.unrouted_at).where(known_jobs.c.job_id == schedule.job_id).scalar_subquery(),
    ).where(
        schedule.paused_at.is_(None),
        schedule.next_fire_at <= param("now", TIME),
        tuple_(schedule.next_fire_at, schedule.id) > tuple_(param("after_at", TIME), param("after_id")),
        listed(schedule.job_id, "job_ids"),
    )
    page = first(rows.order_by(schedule.next_fire_at, schedule.id), param("count", BIGINT)).subquery()
    # The outer limit keeps the estimated cost low, and with it the JIT compiler off.
    return select(page).limit(param("count", BIGINT))


@cache
def _advance() -> Executable:
    move, schedule = batch("move", _MOVE), schedules.c
    locked = (
        select(move)
        .join(schedules, (schedule.id == move.c.id) & (move.c.version == VERSION))
        .with_for_update(of=schedules, skip_locked=True)
        .cte("locked")
        .prefix_with("MATERIALIZED")
    )
    moved = (
        update(schedules)
        .where(schedule.id == locked.c.id)
        .values(
            last_scheduled_for=locked.c.cursor,
            next_fire_at=locked.c.next_fire_at,
            last_enqueued_for=func.coalesce(locked.c.newest, schedule.last_enqueued_for),
        )
        .returning(
            *(schedule[name] for name in ("id", "timezone", "kwargs", "workspace_id", "max_delay")),
            (schedule.overlap != word(Overlap.ALLOW)).label("serial"),
            *(locked.c[name] for name in ("fires", "drops", "jitter_offset", *JOB_COLUMNS)),
        )
        .cte("moved")
    )
    inserted = insert_fires(moved)
    wake = case(
        (func.bool_and(inserted.c.stage == word(Stage.READY)), word(Wake.CLAIM)), else_=word(Wake.SURVEY)
    )
    summary = select(
        select(func.json_agg(moved.c.id)).scalar_subquery(),
        func.json_agg(inserted.c.schedule_id),
        func.json_agg(cast(func.date_part(word("epoch"), inserted.c.scheduled_for), BIGINT)),
        case((func.count() > word(0), notify(wake)), else_=null()),
    )
    return summary.select_from(inserted).add_cte(insert_drops(moved))


@lru_cache(maxsize=64)
def _plan_columns(plan: Plan) -> tuple[Any, ...]:
    newest = plan.fires[-1] if plan.fires else None
    return array_literal(plan.fires, TIME), drops_json(plan.drops), plan.cursor, plan.next_fire_at, newest


class Ticking(Subject):
    """The scheduler's access to due schedules."""

    def due(
        self, now: datetime, job_ids: Collection[str], after: tuple[datetime, str], count: int
    ) -> list[Due]:
        """The due schedules of these jobs that sort after (next_fire_at, id), by the index."""
        result = self._run(
            _due(), now=now, job_ids=array_literal(job_ids), after_at=after[0], after_id=after[1], count=count
        )
        return [Due._make(row) for row in result.all()]

    def advance(self, moves: Sequence[Move], now: datetime) -> tuple[set[str], set[tuple[str, float]]]:
        """The schedules that moved, and the (schedule, timestamp) of each new row. One NOTIFY if any."""
        rows = [(*move.due[:2], move.jitter_offset, *_plan_columns(move.plan), *move.job) for move in moves]
        moved, ids, fires, _ = self._run(_advance(), now=now, **batch_values(_MOVE, rows)).one()
        return set(moved or ()), set(zip(ids or (), fires or (), strict=True))

    def last_enqueued(self, schedule_ids: Collection[str]) -> list[tuple[str, str, str, datetime]]:
        """Each schedule's id, cron, zone and newest enqueued fire, once any racing tick has ended."""
        schedule = schedules.c
        wanted = batch("wanted", {"id": TEXT})
        statement = (
            select(schedule.id, schedule.cron, schedule.timezone, schedule.last_enqueued_for)
            .join(wanted, wanted.c.id == schedule.id)
            .with_for_update(of=schedules, read=True)
        )
        return [tuple(row) for row in self._run(statement, id=array_literal(schedule_ids)) if row[3]]

"""Writing and reading schedules, apart from the tick."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Executable, case, cast, delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from motir.domain.planning import Drop
from motir.domain.schedule import Definition, Rules, Schedule
from motir.domain.states import DropReason
from motir.repository.sql import (
    FLOAT,
    JSON,
    NOW,
    TEXT,
    TIME,
    Kind,
    Query,
    Subject,
    array_literal,
    batch,
    batch_values,
    drops,
    listed,
    queue,
    schedules,
)
from motir.repository.ticking import VERSION, drops_json, insert_drops

_RULES = [field.name for field in fields(Rules)]
_rule_values = attrgetter(*_RULES)
_STORED: dict[str, Kind] = {
    "id": TEXT,
    "job_id": TEXT,
    "kwargs": JSON,
    "workspace_id": TEXT,
    **{name: FLOAT if name in ("jitter", "max_delay", "deadline") else TEXT for name in _RULES},
    "digest": TEXT,
    "last_scheduled_for": TIME,
    "next_fire_at": TIME,
    "active_since": TIME,
    "paused_at": TIME,
}
_REWRITTEN: dict[str, Kind] = {**_STORED, "version": TEXT, "drops": JSON}


class Stored(NamedTuple):
    """A schedule's row. A rewrite applies only while the row is still at `version`."""

    definition: Definition
    digest: str | None
    last_scheduled_for: datetime | None
    next_fire_at: datetime
    active_since: datetime
    paused_at: datetime | None = None
    version: str = ""


def _columns(stored: Stored) -> tuple[Any, ...]:
    given = stored.definition
    return (
        given.id,
        given.job_id,
        given.kwargs,
        given.workspace_id,
        *_rule_values(given.rules),
        *stored[1:-1],
    )


@cache
def _read() -> Executable:
    wanted = batch("wanted", {"id": TEXT})
    columns = [
        cast(schedules.c[name], TEXT) if kind is JSON else schedules.c[name] for name, kind in _STORED.items()
    ]
    return select(*columns, VERSION).join(wanted, wanted.c.id == schedules.c.id)


@cache
def _add() -> Executable:
    new = batch("new", _STORED)
    # A new schedule has a cursor only if the queue already holds that fire.
    rows = select(new, new.c.active_since.label("made"), new.c.last_scheduled_for.label("held"))
    statement = insert(schedules).from_select([*_STORED, "created_at", "last_enqueued_for"], rows)
    return statement.on_conflict_do_nothing().returning(schedules.c.id)


@cache
def _rewrite() -> Executable:
    new = batch("new", _REWRITTEN)
    written = (
        update(schedules)
        .where(schedules.c.id == new.c.id, new.c.version == VERSION)
        .values({name: new.c[name] for name in _STORED if name != "id"})
        .returning(schedules.c.id, new.c.drops)
        .cte("written")
    )
    return select(written.c.id).add_cte(insert_drops(written))


def views() -> Query:
    schedule = schedules.c
    derived = {
        "declared": schedule.digest.is_not(None),
        "paused": schedule.paused_at.is_not(None),
        "next_fire_at": case((schedule.paused_at.is_(None), schedule.next_fire_at)),
    }
    return select(*(derived[f.name] if f.name in derived else schedule[f.name] for f in fields(Schedule)))


class ScheduleStore(Subject):
    """Schedules by id."""

    def read(self, ids: Collection[str]) -> dict[str, Stored]:
        cursor_at = 4 + len(_RULES)
        return {
            row[0]: Stored(Definition(row[0], row[1], Rules(*row[4:cursor_at]), *row[2:4]), *row[cursor_at:])
            for row in self._run(_read(), id=array_literal(ids)).all()
        }

    def newest_fires(self, ids: Collection[str]) -> dict[str, datetime | None]:
        """The newest fire that the queue holds for each."""
        wanted = batch("wanted", {"id": TEXT}).c
        newest = select(func.max(queue.c.scheduled_for)).where(queue.c.schedule_id == wanted.id)
        result = self._run(select(wanted.id, newest.scalar_subquery()), id=array_literal(ids))
        return {row[0]: row[1] for row in result}

    def add(self, rows: Sequence[Stored]) -> set[str]:
        """The ids that were free."""
        return set(self._run(_add(), **batch_values(_STORED, [_columns(row) for row in rows])).scalars())

    def rewrite(self, rows: Sequence[tuple[Stored, Drop | None]], now: datetime) -> set[str]:
        """The ids that nobody else had written meanwhile."""
        values = [(*_columns(row), row.version, drops_json([drop] if drop else [])) for row, drop in rows]
        return set(self._run(_rewrite(), now=now, **batch_values(_REWRITTEN, values)).scalars())

    def pause(self, id: str, now: datetime | None) -> bool:
        """Whether the schedule exists."""
        statement = update(schedules).where(schedules.c.id == id)
        paused_at = func.coalesce(schedules.c.paused_at, NOW)
        return bool(self._run(statement.values(paused_at=paused_at), now=now).rowcount)

    def delete(self, id: str) -> bool:
        """Whether the schedule existed. Its queued jobs and their runs stay."""
        forgotten = delete(drops).where(drops.c.schedule_id == id).cte("forgotten")
        return bool(self._run(delete(schedules).where(schedules.c.id == id).add_cte(forgotten)).rowcount)

    def get(self, id: str) -> Schedule | None:
        row = self._run(views().where(schedules.c.id == id)).first()
        return Schedule(*row) if row else None

    def any_for(self, job_ids: Collection[str]) -> bool:
        statement = select(exists().where(listed(schedules.c.job_id, "job_ids")))
        return bool(self._run(statement, job_ids=array_literal(job_ids)).scalar())

    def page(self, after: str | None, limit: int | None, **equal: str | None) -> list[Schedule]:
        """In order of id."""
        statement = views().where(*(schedules.c[name] == value for name, value in equal.items() if value))
        if after is not None:
            statement = statement.where(schedules.c.id > after)
        return [Schedule(*row) for row in self._run(statement.order_by(schedules.c.id).limit(limit))]

    def dropped(self, id: str, limit: int) -> list[Drop]:
        """Newest first."""
        statement = select(drops.c.first_fire, drops.c.last_fire, drops.c.reason).where(
            drops.c.schedule_id == id
        )
        result = self._run(statement.order_by(drops.c.last_fire.desc()).limit(limit))
        return [Drop(row[0], row[1], DropReason(row[2])) for row in result]

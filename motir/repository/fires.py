"""Rows for a schedule's fires. A tick, a backfill and a run-now all insert through `insert_fires`."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Executable, case, cast, column, func, select, true
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.sql.expression import CTE, FromClause

from motir.domain.job_spec import JobDefaults
from motir.domain.results import SCHEDULED, AlreadyQueued, Enqueued, EnqueueResult
from motir.domain.states import Stage, Wake
from motir.repository.notifications import notify_politely
from motir.repository.placement import limit_key_of, stage_when_due
from motir.repository.sql import (
    BOOL,
    FLOAT,
    INT,
    JSON,
    NOW,
    TEXT,
    TIME,
    Kind,
    Subject,
    array_literal,
    batch,
    batch_values,
    queue,
    seconds,
    word,
)

JOB_COLUMNS: dict[str, Kind] = {
    "job_id": TEXT,
    "queue": TEXT,
    "priority": INT,
    "max_attempts": INT,
    "limit_by": TEXT,
}
_REQUEST: dict[str, Kind] = {
    "id": TEXT,
    "fires": TEXT,
    "timezone": TEXT,
    "kwargs": JSON,
    "workspace_id": TEXT,
    "serial": BOOL,
    "jitter_offset": FLOAT,
    "max_delay": FLOAT,
    **JOB_COLUMNS,
}
_WANTED: dict[str, Kind] = {"schedule_id": TEXT, "fire": TIME}


class Fires(NamedTuple):
    """Instants of one schedule to enqueue. None stands for a run that uses up no fire."""

    schedule_id: str
    instants: Sequence[datetime | None]
    job: JobDefaults
    timezone: str | None = None
    kwargs: str = "{}"
    workspace_id: str | None = None
    serial: bool = False


def insert_fires(source: FromClause) -> CTE:
    """Inserts a row for each instant in the source's `fires`, unless the dedupe key holds one."""
    schedule = source.c
    fires = (
        func.unnest(cast(schedule.fires, ARRAY(TIME))).table_valued(column("at", TIME)).render_derived("fire")
    )
    run_at = func.coalesce(fires.c.at + seconds(schedule.jitter_offset), fires.c.at, NOW, type_=TIME)
    row = {
        "job_id": schedule.job_id,
        "queue": schedule.queue,
        "priority": schedule.priority,
        "max_attempts": schedule.max_attempts,
        "payload": schedule.kwargs,
        "workspace_id": schedule.workspace_id,
        "schedule_id": schedule.id,
        "scheduled_for": fires.c.at,
        "timezone": schedule.timezone,
        "event_name": word(SCHEDULED) + schedule.id,
        "created_at": NOW,
        "run_at": run_at,
        "expires_at": run_at + seconds(schedule.max_delay),
        "serial": schedule.serial,
        "limit_key": limit_key_of(schedule.kwargs, schedule.limit_by),
        "stage": case(
            (run_at > NOW, word(Stage.TIME)), else_=stage_when_due(schedule.limit_by, schedule.serial)
        ),
    }
    return (
        insert(queue)
        .from_select(list(row), select(*row.values()).select_from(source.join(fires, true())))
        .on_conflict_do_nothing(
            index_elements=["schedule_id", "scheduled_for"], index_where=queue.c.schedule_id.is_not(None)
        )
        .returning(queue.c.id, queue.c.schedule_id, queue.c.scheduled_for, queue.c.stage)
        .cte("inserted")
    )


@cache
def _enqueue() -> Executable:
    inserted = insert_fires(batch("request", _REQUEST)).c
    return select(
        inserted.schedule_id, inserted.scheduled_for, inserted.id, notify_politely(word(Wake.SURVEY))
    )


@cache
def _holders() -> Executable:
    wanted = batch("wanted", _WANTED).c
    holder = select(queue.c.id).where(
        queue.c.schedule_id == wanted.schedule_id, queue.c.scheduled_for == wanted.fire
    )
    return select(wanted.schedule_id, wanted.fire, holder.scalar_subquery())


class FireRows(Subject):
    """Enqueues fires outside a tick."""

    def enqueue(self, requests: Sequence[Fires], now: datetime | None) -> list[EnqueueResult]:
        """One result for each instant, in order. Instants are in UTC."""
        rows = [
            (r.schedule_id, array_literal(r.instants, TIME), *r[3:], None, None, *r.job) for r in requests
        ]
        result = self._run(_enqueue(), now=now, **batch_values(_REQUEST, rows))
        new: dict[Any, int] = {(row[0], row[1]): row[2] for row in result}
        wanted = [(request.schedule_id, at) for request in requests for at in request.instants]
        holders = dict(new)
        if taken := [key for key in wanted if key not in new]:
            holders |= {
                (row[0], row[1]): row[2] for row in self._run(_holders(), **batch_values(_WANTED, taken))
            }
        # A holder that retention removed between the two statements has no id left to report.
        return [Enqueued(new.pop(key)) if key in new else AlreadyQueued(holders[key] or 0) for key in wanted]

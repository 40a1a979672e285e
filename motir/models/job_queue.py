"""The queue."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Identity, Index, Integer, Table, event, false, func, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from motir.models.base import Base

_UNFINISHED = "(state = 'pending' OR state = 'running')"


def _partial(name: str, where: str, *columns: Any, unique: bool = False) -> Index:
    return Index(f"job_queue_{name}", *columns, postgresql_where=text(where), unique=unique)


class JobQueue(Base):
    """One piece of work, from its enqueue until retention removes it."""

    __tablename__ = "job_queue"

    id: Mapped[int] = mapped_column(Identity(), primary_key=True)
    job_id: Mapped[str]
    state: Mapped[str] = mapped_column(server_default="pending")
    queue: Mapped[str] = mapped_column(server_default="default")
    priority: Mapped[int] = mapped_column(Integer, server_default="0")
    attempts: Mapped[int] = mapped_column(Integer, server_default="0")
    max_attempts: Mapped[int] = mapped_column(Integer, server_default="3")
    run_at: Mapped[datetime] = mapped_column(server_default=func.now())
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    scheduled_for: Mapped[datetime | None]
    schedule_id: Mapped[str | None]
    event_id: Mapped[str | None]
    event_name: Mapped[str | None]
    workspace_id: Mapped[str | None]
    key: Mapped[str | None]
    limit_key: Mapped[str | None]
    payload: Mapped[dict[str, Any]] = mapped_column(JSONB, server_default="{}")

    # The rest is motir's own bookkeeping.
    stage: Mapped[str] = mapped_column(server_default="time")
    worker_id: Mapped[int | None]
    token: Mapped[int | None]
    cancel_requested: Mapped[bool] = mapped_column(server_default=false())
    alone: Mapped[bool] = mapped_column(server_default=false())
    serial: Mapped[bool] = mapped_column(server_default=false())  # one at a time within its schedule
    holds_key: Mapped[bool] = mapped_column(server_default=false())
    key_ttl: Mapped[float | None]  # NULL on a debounced job, which gives its key up at the claim
    expires_at: Mapped[datetime | None]
    unfit_since: Mapped[datetime | None]
    timezone: Mapped[str | None]
    trace_context: Mapped[str | None]

    # All partial: a plain job pays for the primary key and one more, and a finished one for the key alone.
    __table_args__ = (
        _partial("dedupe", "schedule_id IS NOT NULL", "schedule_id", "scheduled_for", unique=True),
        _partial("key", "holds_key", "job_id", "key", unique=True),
        _partial(
            "ready", "state = 'pending' AND stage = 'ready'", "queue", text("priority DESC"), "run_at", "id"
        ),
        _partial("time", "state = 'pending' AND stage = 'time'", "run_at"),
        _partial("running", "state = 'running'", "worker_id"),
        _partial("serial", f"serial AND {_UNFINISHED}", "stage", "schedule_id", "scheduled_for", "id"),
        _partial(
            "limited",
            f"limit_key IS NOT NULL AND {_UNFINISHED}",
            *("stage", "job_id", "limit_key", text("priority DESC"), "run_at", "id"),
        ),
        _partial("given_up", "state = 'dead' OR state = 'cancelled'", "state", "id"),
    )


# Room for a job's three versions, so that its claim and its settle split no page.
@event.listens_for(JobQueue.__table__, "after_create")
def _leave_room_in_the_primary_key(table: Table, connection: Connection, **_: Any) -> None:
    schema = connection.schema_for_object(table)
    connection.execute(text(f'ALTER INDEX "{schema}".job_queue_pkey SET (fillfactor = 32)'))

"""The ledger."""

from datetime import datetime
from typing import Any

from sqlalchemy import Identity, Index, Integer, Text, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from motir.models.base import Base


class JobRun(Base):
    """One ended attempt."""

    __tablename__ = "job_run"

    # No foreign key: its check would cost as much as the insert. One statement prunes a job with its runs.
    job_queue_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    id: Mapped[int] = mapped_column(Identity(), primary_key=True)
    started_at: Mapped[datetime]
    finished_at: Mapped[datetime]
    scheduled_for: Mapped[datetime | None]
    worker_id: Mapped[int | None]
    attempt: Mapped[int] = mapped_column(Integer)
    job_id: Mapped[str]
    status: Mapped[str]
    event_name: Mapped[str | None]
    limit_key: Mapped[str | None]
    error: Mapped[str | None] = mapped_column(Text)
    result: Mapped[Any | None] = mapped_column(JSONB(none_as_null=True))

    __table_args__ = (
        Index("job_run_event", "event_name", "started_at", postgresql_where=text("event_name IS NOT NULL")),
        Index(
            "job_run_limit",
            "job_id",
            "limit_key",
            "started_at",
            postgresql_where=text("limit_key IS NOT NULL"),
        ),
        Index(
            "job_run_finished",
            "finished_at",
            postgresql_using="brin",
            postgresql_with={"autosummarize": "on"},
        ),
    )

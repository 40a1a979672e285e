"""Schedules, the versions that code has declared of them, and the fires that they dropped."""

from datetime import datetime
from typing import Any

from sqlalchemy import Identity, Index, func, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from motir.models.base import Base


class ScheduledJobDefinition(Base):
    """One schedule and its cursor. Durations are seconds."""

    __tablename__ = "scheduled_job_definition"

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str]
    cron: Mapped[str]
    timezone: Mapped[str] = mapped_column(server_default="UTC")
    catch_up: Mapped[str]
    overlap: Mapped[str] = mapped_column(server_default="allow")
    jitter: Mapped[float | None]
    max_delay: Mapped[float | None]
    deadline: Mapped[float | None]
    kwargs: Mapped[dict[str, Any]] = mapped_column(JSONB, server_default="{}")
    workspace_id: Mapped[str | None]
    # The cursor: the last fire dealt with, or the instant of an edit or a resume. NULL before the first.
    last_scheduled_for: Mapped[datetime | None]
    next_fire_at: Mapped[datetime] = mapped_column(server_default=text("to_timestamp(0)"))
    last_enqueued_for: Mapped[datetime | None]
    paused_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    active_since: Mapped[datetime] = mapped_column(server_default=func.now())
    digest: Mapped[str | None]  # the declared version in force; NULL if it was put at run time

    __table_args__ = (
        Index(
            "scheduled_job_definition_due", "next_fire_at", "id", postgresql_where=text("paused_at IS NULL")
        ),
    )


class ScheduleVersion(Base):
    """A definition that code has declared at some time. A later one has a higher `introduced`."""

    __tablename__ = "schedule_version"

    schedule_id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    introduced: Mapped[int] = mapped_column(Identity())


class DroppedFires(Base):
    """The fires from `first_fire` to `last_fire` of one schedule, which did not run, and why."""

    __tablename__ = "dropped_fires"

    id: Mapped[int] = mapped_column(Identity(), primary_key=True)
    schedule_id: Mapped[str]
    first_fire: Mapped[datetime]
    last_fire: Mapped[datetime]
    reason: Mapped[str]
    recorded_at: Mapped[datetime]

    __table_args__ = (Index("dropped_fires_schedule", "schedule_id", "last_fire"),)

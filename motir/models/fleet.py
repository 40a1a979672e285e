"""What the workers tell each other, and the operators."""

from datetime import datetime

from sqlalchemy import Integer, true
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from motir.models.base import Base


class WorkerLease(Base):
    """A worker's presence. Its one lease covers every job that it holds."""

    __tablename__ = "worker_lease"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    host: Mapped[str]
    pid: Mapped[int] = mapped_column(Integer)
    concurrency: Mapped[int] = mapped_column(Integer)  # 0 for a scheduler without a worker
    queues: Mapped[list[str] | None] = mapped_column(JSONB(none_as_null=True))  # NULL: all of them
    job_ids: Mapped[list[str]] = mapped_column(JSONB)
    digests: Mapped[list[str]] = mapped_column(JSONB)
    machine_zone: Mapped[str | None]  # set if it reads crontab lines in its machine's zone
    started_at: Mapped[datetime]
    renewed_at: Mapped[datetime]
    expires_at: Mapped[datetime]


class KnownJob(Base):
    """A job as a worker last declared it, for callers that do not have the application's code."""

    __tablename__ = "known_job"

    job_id: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str]
    priority: Mapped[int] = mapped_column(Integer)
    max_attempts: Mapped[int] = mapped_column(Integer)
    limit_by: Mapped[str | None]
    routed: Mapped[bool] = mapped_column(server_default=true())
    unrouted_at: Mapped[datetime | None]  # the latest tick that saw it routed elsewhere


class PausedQueue(Base):
    """A queue from which nothing is claimed."""

    __tablename__ = "paused_queue"

    name: Mapped[str] = mapped_column(primary_key=True)
    paused_at: Mapped[datetime]


class Gate(Base):
    """Counts the admissions at one stage, so that each can prove that it saw all earlier ones."""

    __tablename__ = "gate"

    stage: Mapped[str] = mapped_column(primary_key=True)
    admissions: Mapped[int]

"""What the application and its operators read back: plain values, tied to no session."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class RunRecord:
    """One ended attempt, from the ledger."""

    attempt: int
    status: str
    started_at: datetime
    finished_at: datetime
    error: str | None
    result: Any
    worker_id: int | None


@dataclass(frozen=True, slots=True)
class QueuedJob:
    """A row of the queue. `runs`, oldest first, is filled by `get` and `wait`, not by `list`."""

    id: int
    job_id: str
    state: str
    payload: dict[str, Any]
    queue: str
    priority: int
    attempts: int
    max_attempts: int
    run_at: datetime
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    scheduled_for: datetime | None
    schedule_id: str | None
    event_id: str | None
    event_name: str | None
    workspace_id: str | None
    key: str | None
    runs: list[RunRecord] = field(default_factory=list)

    @property
    def result(self) -> Any:
        """What the handler returned in the latest attempt."""
        return self.runs[-1].result if self.runs else None

    @property
    def error(self) -> str | None:
        """What went wrong in the latest attempt."""
        return self.runs[-1].error if self.runs else None


@dataclass(frozen=True, slots=True)
class JobFilter:
    """Selects queued jobs. A field left as None selects all; times bound `created_at`."""

    id: int | None = None
    state: str | None = None
    job_id: str | None = None
    queue: str | None = None
    schedule_id: str | None = None
    workspace_id: str | None = None
    event_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None

"""The closed sets of words that motir stores."""

from enum import StrEnum


class JobState(StrEnum):
    """Where a queued job stands. `dead` is the dead-letter queue."""

    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    DEAD = "dead"
    CANCELLED = "cancelled"


class RunStatus(StrEnum):
    """How an attempt ended."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    LOST = "lost"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


class Stage(StrEnum):
    """What a pending job waits for, in the order that it passes them. Only `ready` is claimed."""

    TIME = "time"
    TURN = "turn"
    LIMIT = "limit"
    READY = "ready"


class CatchUp(StrEnum):
    """Which of the fires that a schedule missed are still run."""

    ALL = "all"
    LATEST = "latest"
    SKIP = "skip"


class Overlap(StrEnum):
    """What a fire does while an earlier one of its schedule is unfinished."""

    ALLOW = "allow"
    SKIP = "skip"
    QUEUE = "queue"


class DropReason(StrEnum):
    """Why a fire did not run."""

    CATCH_UP = "catch_up"
    OVERLAP = "overlap"
    MAX_DELAY = "max_delay"
    ROUTED_ELSEWHERE = "routed_elsewhere"
    PAUSED = "paused"
    EDITED = "edited"


class Wake(StrEnum):
    """What a NOTIFY asks of the workers."""

    CLAIM = "claim"
    SURVEY = "survey"

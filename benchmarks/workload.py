"""What a contender is asked to run. The harness hands it to worker processes in their environment."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Self

VARIABLE = "BENCHMARK_WORKLOAD"


@dataclass(frozen=True)
class Workload:
    # None leaves every setting at the contender's default.
    slots: int | None = 100
    sync: bool = False

    # For PgQueuer: claim this many at a time, and put no bound on how many run at once.
    uncapped_batch: int | None = None

    # They all fire at `instant` (a Unix time) each day, or else every `period` seconds.
    schedules: int = 0
    instant: int | None = None
    period: int = 1

    # Only motir reads the rest.
    mixed_schedules: bool = False
    payload_bytes: int = 0
    job_types: int = 1
    queues: int = 1
    failing: bool = False
    timeout: float | None = None
    concurrency_limit: int | None = None
    rate_limit: int | None = None

    @property
    def attempts(self) -> int:
        """How often each job's handler starts."""
        return 2 if self.failing else 1

    def cron_fields(self) -> tuple[str, str, str]:
        """The schedules' second, minute and hour, in UTC."""
        if self.instant is None:
            return f"*/{self.period}", "*", "*"
        at = datetime.fromtimestamp(self.instant, UTC)
        return str(at.second), str(at.minute), str(at.hour)

    def trailing_seconds_cron(self) -> str:
        """The schedules' expression as croniter reads it."""
        second, minute, hour = self.cron_fields()
        return f"{minute} {hour} * * * {second}"

    def to_environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def from_environment(cls) -> Self:
        return cls(**json.loads(os.environ.get(VARIABLE, "{}")))

"""Health, from the database alone."""

from datetime import datetime

from motir.domain.health import UNCLAIMED_AFTER, Health, assess
from motir.repository.job_queue import JobQueueRepository


def check_health(repository: JobQueueRepository, now: datetime) -> Health:
    """Every schedule, in two queries."""
    entries = [assess(evidence, now) for evidence in repository.evidence.of_schedules()]
    unclaimed = repository.evidence.unclaimed(now - UNCLAIMED_AFTER, now)
    return Health(all(entry.ok for entry in entries) and not unclaimed, entries, unclaimed)

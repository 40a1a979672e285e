"""Why a schedule is late or failing: from what health saw to the cause behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from motir.domain.clock import Clock
from motir.domain.fire_history import Fire, FireOutcome
from motir.domain.health import HealthEntry
from motir.domain.overview import WorkerSummary
from motir.domain.records import QueuedJob
from motir.domain.spans import span
from motir.domain.states import JobState
from motir.repository.database import Database
from motir.repository.job_queue import JobQueueRepository
from motir.services.overview import Overview

_FIRES_READ = 50


class Remedy(StrEnum):
    """What an operator can do about a cause."""

    START_WORKER = "start_worker"
    RESUME_QUEUE = "resume_queue"
    PAUSE_SCHEDULE = "pause_schedule"
    RUN_SCHEDULE = "run_schedule"
    RETRY_JOB = "retry_job"
    SHOW_JOB = "show_job"
    SHOW_WORKERS = "show_workers"


@dataclass(frozen=True, slots=True)
class Cause:
    """`subject` is the queue, schedule or queued job that the remedy applies to. `error` is a traceback."""

    text: str
    remedy: Remedy
    subject: str | int | None = None
    error: str | None = None


def diagnose(database: Database, clock: Clock, entries: Sequence[HealthEntry]) -> dict[str, list[Cause]]:
    """By schedule id. It reads a few rows for each entry, so pass a page of them."""
    if not entries:
        return {}
    overview, now = Overview(database, clock), clock.now()
    workers = [worker for worker in overview.workers() if worker.live]
    fires = overview.recent_fires([entry.schedule_id for entry in entries], _FIRES_READ)
    causes = {}
    with database.repository() as repository:
        jobs, paused = repository.declarations.known_jobs(), repository.jobs.paused_queues()
        for entry in entries:
            queue = jobs[entry.job_id].queue if entry.job_id in jobs else "default"
            recent = fires.get(entry.schedule_id, [])
            obstacle = _obstacle(entry.job_id, queue, workers, paused) or _undeclared(repository, entry, now)
            found = [obstacle, _of_fires(repository, recent, now)]
            if not any(found):
                found = [_busy(entry.job_id, queue, workers) or _dropped(entry, recent)]
            causes[entry.schedule_id] = [cause for cause in found if cause]
    return causes


def obstacle_to(database: Database, clock: Clock, id: int) -> Cause | None:
    """What keeps every worker from a pending job, if anything does."""
    workers = [worker for worker in Overview(database, clock).workers() if worker.live]
    with database.repository() as repository:
        job, paused = repository.jobs.get(id), repository.jobs.paused_queues()
    if job is None or job.state != JobState.PENDING:
        return None
    return _obstacle(job.job_id, job.queue, workers, paused)


def _able(job_id: str, queue: str, workers: list[WorkerSummary]) -> list[WorkerSummary]:
    return [
        worker
        for worker in workers
        if worker.slots and job_id in worker.job_ids and (worker.queues is None or queue in worker.queues)
    ]


def _obstacle(job_id: str, queue: str, workers: list[WorkerSummary], paused: list[str]) -> Cause | None:
    if queue in paused:
        return Cause(f"Queue {queue!r} is paused.", Remedy.RESUME_QUEUE, queue)
    if not any(worker.slots for worker in workers):
        return Cause("No worker is alive.", Remedy.START_WORKER)
    if not any(job_id in worker.job_ids for worker in workers):
        text = f"No live worker declares job {job_id!r}: it was removed, or its module is not imported."
        return Cause(text, Remedy.START_WORKER)
    if not _able(job_id, queue, workers):
        return Cause(f"No live worker that declares the job serves queue {queue!r}.", Remedy.START_WORKER)
    return None


def _undeclared(repository: JobQueueRepository, entry: HealthEntry, now: datetime) -> Cause | None:
    schedule = repository.schedules.get(entry.schedule_id)
    if schedule and schedule.declared and not repository.declarations.is_declared(schedule.id, now):
        return Cause("No live worker's code declares this schedule.", Remedy.PAUSE_SCHEDULE, schedule.id)
    return None


def _of_fires(repository: JobQueueRepository, fires: list[Fire], now: datetime) -> Cause | None:
    """The newest fire that died, hangs or waits for a retry, unless a later one succeeded."""
    tried = repository.browsing.last_errors([fire.queued_job for fire in fires if fire.queued_job])
    for fire in reversed(fires):
        if fire.outcome in (FireOutcome.SUCCEEDED, FireOutcome.LATE):
            break
        if fire.outcome is FireOutcome.PENDING and fire.queued_job not in tried:
            continue  # a backlog of these would cost two queries each
        job = None if fire.queued_job is None else repository.jobs.get(fire.queued_job)
        if job and (cause := _of_job(job, now)):
            return cause
    return None


def _of_job(job: QueuedJob, now: datetime) -> Cause | None:
    tries = f"attempt {job.attempts} of {job.max_attempts}"
    if job.state == JobState.DEAD:
        return Cause(f"Job {job.id} died at {tries}.", Remedy.RETRY_JOB, job.id, job.error)
    if job.state == JobState.RUNNING and job.started_at:
        running = span((now - job.started_at).total_seconds())
        return Cause(f"Job {job.id} has been running for {running}.", Remedy.SHOW_JOB, job.id)
    if job.state == JobState.PENDING and job.error and job.run_at > now:
        return Cause(f"Job {job.id} waits for a retry after {tries}.", Remedy.SHOW_JOB, job.id, job.error)
    return None


def _busy(job_id: str, queue: str, workers: list[WorkerSummary]) -> Cause | None:
    if all(worker.running >= worker.slots for worker in _able(job_id, queue, workers)):
        return Cause("Every slot that could run it is busy.", Remedy.SHOW_WORKERS)
    return None


def _dropped(entry: HealthEntry, fires: list[Fire]) -> Cause | None:
    if fires and fires[-1].outcome is FireOutcome.SKIPPED:
        text = f"Its latest fire was skipped: {fires[-1].reason}."
        return Cause(text, Remedy.RUN_SCHEDULE, entry.schedule_id)
    return None

"""Why a schedule is overdue or failing, and which queued job shows it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from motir.domain.fire_history import Fire, FireOutcome
from motir.domain.health import HealthEntry, ScheduleStatus
from motir.domain.overview import WorkerSummary
from motir.domain.records import QueuedJob
from motir.web.wording import last_line, why


@dataclass(frozen=True, slots=True)
class Cause:
    """A sentence, with the job behind it if there is one."""

    text: str
    job: QueuedJob | None = None
    paused_queue: str | None = None


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What is known besides a schedule's own fires."""

    workers: Sequence[WorkerSummary]
    paused_queues: Collection[str]
    get_job: Callable[[int], QueuedJob | None]

    def cause(self, entry: HealthEntry, fires: Sequence[Fire]) -> Cause | None:
        """None if the schedule is healthy, or its recent fires do not tell."""
        if entry.ok or not fires:
            return None
        if entry.status is ScheduleStatus.FAILING:
            fire = next((fire for fire in reversed(fires) if fire.outcome is FireOutcome.FAILED), fires[-1])
        else:
            fire = fires[-1]
        job = self.get_job(fire.queued_job) if fire.queued_job else None
        if job and fire.outcome is FireOutcome.PENDING and job.queue in self.paused_queues:
            return Cause(f"The queue {job.queue!r} is paused.", job, job.queue)
        if job and job.error and fire.outcome in (FireOutcome.FAILED, FireOutcome.PENDING):
            return Cause(last_line(job.error), job)
        if fire.outcome in (FireOutcome.MISSED, FireOutcome.PENDING):
            return Cause(self._obstacle(entry.job_id, job), job)
        if fire.outcome is FireOutcome.RUNNING:
            return Cause("Its latest fire is still running.", job)
        return Cause(f"Its latest fire was skipped. {why(fire)}", job) if fire.reason else None

    def _obstacle(self, job_id: str, job: QueuedJob | None) -> str:
        live = [worker for worker in self.workers if worker.live and worker.slots]
        able = [worker for worker in live if job_id in worker.job_ids]
        if not live:
            return "No worker is running. Start one."
        if not able:
            return f"No live worker knows the job {job_id!r}. Is its module still imported?"
        if job is None:
            return "Workers know its job, but none ticks it. Is its cron still declared? See their logs."
        serving = [one for one in able if one.queues is None or job.queue in one.queues]
        if not serving:
            return f"No live worker serves the queue {job.queue!r}."
        if all(worker.running >= worker.slots for worker in serving):
            return "Every worker that could run it is busy."
        return "It waits behind other jobs, a limit, or an earlier fire."

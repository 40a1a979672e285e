"""The guarantees, as checks of the tables against what was recorded outside the database."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from statistics import median
from typing import Any

from soak.app import LIMIT, fire_in_turn, limited, timed, timed_async
from soak.fleet import Worker
from soak.journal import Execution

FINAL = ("succeeded", "dead", "cancelled")
MOST_MEMORY_MB = 100
MOST_GROWTH_MB = 5
# Fewer samples than this show only the warming up of caches.
LONG_LIFE = 40


@dataclass(frozen=True)
class Evidence:
    """`jobs` and `runs` are rows of the queue and the ledger. Each second within `owed` is a fire."""

    jobs: dict[int, Any]
    runs: Sequence[Any]
    executions: Sequence[Execution]
    acknowledged: Sequence[tuple[int, int]]
    schedules: Sequence[str]
    owed: tuple[datetime, datetime]
    workers: Sequence[Worker]


def audit(evidence: Evidence) -> list[str]:
    """One sentence for each violation."""
    checks = (_fires, _enqueues, _states, _outcomes, _repeats, _turns, _limits, _exits, _memory)
    return [violation for check in checks for violation in check(evidence)]


def growth(memory: Sequence[float]) -> float | None:
    """From the second quarter of a long life to its last."""
    if len(memory) < LONG_LIFE:
        return None
    quarter = len(memory) // 4
    return median(memory[-quarter:]) - median(memory[quarter : 2 * quarter])


def _fires(evidence: Evidence) -> Iterator[str]:
    since, until = (instant.timestamp() for instant in evidence.owed)
    for schedule in evidence.schedules:
        jobs = (job for job in evidence.jobs.values() if job.schedule_id == schedule)
        rows = Counter(job.scheduled_for.timestamp() for job in jobs)
        owed = range(math.ceil(min([since, *rows])), math.floor(max([until, *rows])) + 1)
        for fire in owed:
            if (count := rows.pop(fire, 0)) != 1:
                yield f"Schedule {schedule} has {count} rows for the fire at {fire}."
        for instant in rows:
            yield f"Schedule {schedule} has a row for {instant}, which is no fire."


def _enqueues(evidence: Evidence) -> Iterator[str]:
    for id, serial in evidence.acknowledged:
        # The serial number too: a server that lost a commit could give its id out again.
        if id not in evidence.jobs or evidence.jobs[id].payload.get("n") != serial:
            yield f"Job {id} was acknowledged, and has no row."
    ran = {execution.id for execution in evidence.executions} | {run.job_queue_id for run in evidence.runs}
    for id in sorted(ran - evidence.jobs.keys()):
        yield f"Job {id} ran, and has no row."


def _states(evidence: Evidence) -> Iterator[str]:
    history = defaultdict(list)
    for run in evidence.runs:
        history[run.job_queue_id].append(run.status)
    for id, job in evidence.jobs.items():
        statuses = history[id]
        successes, charged = statuses.count("succeeded"), len(statuses) - statuses.count("interrupted")
        if job.state not in FINAL:
            yield f"Job {id} is still {job.state}."
        elif successes > 1:
            yield f"Job {id} has {successes} successes."
        elif job.state == "succeeded":
            if statuses[-1:] != ["succeeded"] or charged > job.max_attempts:
                yield f"Job {id} succeeded, but its ledger says {statuses}."
        elif successes or job.max_attempts != (len(statuses) if job.max_attempts == 1 else charged):
            yield f"Job {id} is {job.state} with {job.max_attempts} attempts, but its ledger says {statuses}."


def _outcomes(evidence: Evidence) -> Iterator[str]:
    """Only `lost` and `interrupted` may be written without a handler's word or a timeout behind them."""
    named = {(e.id, e.attempt, e.ending, name) for e in evidence.executions for name in (e.name, None)}
    for run in evidence.runs:
        match run.status:
            case "succeeded":
                backed = (run.job_queue_id, run.attempt, "returned", run.result) in named
            case "failed":
                backed = (run.job_queue_id, run.attempt, "raised", None) in named
            case "timed_out":
                backed = run.job_id in (timed.id, timed_async.id)
            case status:
                backed = status in ("lost", "interrupted")
        if not backed:
            yield f"Job {run.job_queue_id} has attempt {run.attempt} as {run.status}, but no such execution."


def _repeats(evidence: Evidence) -> Iterator[str]:
    starts = Counter((execution.id, execution.attempt) for execution in evidence.executions)
    rows = Counter((run.job_queue_id, run.attempt) for run in evidence.runs)
    for (id, attempt), count in (starts - rows).items():
        yield f"Job {id} has {count} executions of attempt {attempt} that no ledger row explains."
    for id, count in Counter(execution.id for execution in evidence.executions).items():
        if count > 1 and id in evidence.jobs and evidence.jobs[id].max_attempts == 1:
            yield f"Job {id} has max_attempts=1, and started {count} times."


def _turns(evidence: Evidence) -> Iterator[str]:
    for earlier, later in pairwise(_successes(evidence, fire_in_turn.id)):
        if later.started < earlier.finished:
            yield f"Job {later.id} started before the earlier fire, job {earlier.id}, had ended."


def _limits(evidence: Evidence) -> Iterator[str]:
    running: list[Execution] = []
    for execution in sorted(_successes(evidence, limited.id), key=lambda execution: execution.started):
        running = [other for other in running if other.finished > execution.started] + [execution]
        if len(running) > LIMIT:
            yield f"Jobs {[other.id for other in running]} ran at once, past their limit of {LIMIT}."


def _successes(evidence: Evidence, job_id: str) -> list[Execution]:
    """In fire order. Only these are sure to have held their claim throughout: a lost run may go on."""
    runs = [run for run in evidence.runs if run.job_id == job_id and run.status == "succeeded"]
    runs.sort(key=lambda run: run.scheduled_for.timestamp() if run.scheduled_for else 0)
    ended = {execution.name: execution for execution in evidence.executions if execution.finished}
    return [ended[run.result] for run in runs if run.result in ended]


def _exits(evidence: Evidence) -> Iterator[str]:
    for worker in evidence.workers:
        if (code := worker.process.returncode) != worker.expected_exit:
            what = "did not exit" if code is None else f"exited with {code}"
            yield f"Worker {worker.process.pid} {what}. Its log ends:\n{worker.log.read_text()[-2000:]}"


def _memory(evidence: Evidence) -> Iterator[str]:
    for worker in evidence.workers:
        if (peak := max(worker.memory, default=0)) >= MOST_MEMORY_MB:
            yield f"Worker {worker.process.pid} reached {peak:.1f} MB."
        if (grown := growth(worker.memory) or 0) > MOST_GROWTH_MB:
            yield f"Worker {worker.process.pid} grew by {grown:.1f} MB."

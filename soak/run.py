"""One soak from start to verdict."""

import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

from soak.audit import Evidence, audit, growth
from soak.faults import shuffled_faults
from soak.load import BURST_EVERY, produce
from soak.rig import Rig, running_rig


@dataclass(frozen=True)
class Report:
    """What a soak did, and what its audit found."""

    faults: Counter[str]
    evidence: Evidence
    violations: list[str]

    @property
    def largest_claim(self) -> int:
        """The rows of one claim share their worker and their start time."""
        claims = Counter(
            (job.worker_id, job.started_at) for job in self.evidence.jobs.values() if job.attempts
        )
        return max(claims.values(), default=0)

    def figures(self) -> dict[str, str]:
        jobs, workers = self.evidence.jobs.values(), self.evidence.workers
        eldest = max((worker.memory for worker in workers), key=len)
        grown = growth(eldest)
        return {
            "Faults": _tally(self.faults),
            "Jobs": _tally(Counter(job.state for job in jobs)),
            "Fires": f"{sum(job.schedule_id is not None for job in jobs):,}",
            "Ledger rows": _tally(Counter(run.status for run in self.evidence.runs)),
            "Executions": f"{len(self.evidence.executions):,}",
            "Largest claim": f"{self.largest_claim:,} jobs",
            "Workers started": str(len(workers)),
            "Peak parent memory": f"{max(max(worker.memory, default=0) for worker in workers):.1f} MB",
            "Eldest parent's growth": "too young to judge" if grown is None else f"{grown:+.1f} MB",
            "Violations": f"{len(self.violations):,}",
        }


def soak(minutes: float, seed: int, *, worker_app: str = "soak.app", logs: Path | None = None) -> Report:
    """The seed fixes the jobs and the order of faults. What each fault hits also depends on timing."""
    seconds, stop = minutes * 60, threading.Event()
    with running_rig(worker_app=worker_app, logs=logs) as rig, ThreadPoolExecutor(1) as threads:
        try:
            producer = threads.submit(produce, seconds, Random(f"jobs {seed}"), rig.acknowledged, stop)
            faults = _inject(rig, seconds, seed)
            rig.fleet.require("the last jobs to be enqueued", producer.done)
            producer.result()
        finally:
            stop.set()
        rig.finish()
        evidence = rig.evidence()
        return Report(faults, evidence, audit(evidence))


def _inject(rig: Rig, seconds: float, seed: int) -> Counter[str]:
    """One for each burst of jobs. On a slow machine faults come late, but they all come."""
    began, faults = time.monotonic(), Counter[str]()
    plan = shuffled_faults(Random(f"faults {seed}"))
    for number, fault in zip(range(math.ceil(seconds / BURST_EVERY)), plan, strict=False):
        random = Random(f"fault {seed} {number}")
        # Half of them land in the burst, while workers hold jobs that they claimed ahead.
        offset = random.uniform(0.05, random.choice([0.2, BURST_EVERY]))
        rig.fleet.wait(lambda: False, began + number * BURST_EVERY + offset - time.monotonic())
        fault(rig, random)
        faults[fault.__name__] += 1
    return faults


def _tally(counts: Counter[str]) -> str:
    return f"{counts.total():,} ({', '.join(f'{count:,} {name}' for name, count in sorted(counts.items()))})"

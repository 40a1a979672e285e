"""A full queue, from the first handler's start until the database shows every job finished."""

from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.contenders import Queue
from benchmarks.database import Database
from benchmarks.errors import BenchmarkError
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target
from benchmarks.workers import Workers, running
from benchmarks.workload import Workload

RATE = "jobs/s"
JOBS = 50_000
JOBS_A_CALL = 1_000
PEERS = ("pgqueuer", "procrastinate")


def fill(queue: Queue, database: Database, workload: Workload, jobs: int) -> None:
    size = max(min(JOBS_A_CALL, jobs // workload.job_types), 1)
    queue.enqueue(database.url, workload, (min(size, left) for left in range(jobs, 0, -size)))
    # Autovacuum would do this at a moment of its own choosing, and change plans halfway.
    database.execute("ANALYZE")


def time_drain(queue: Queue, database: Database, workers: Workers, starts: int) -> float:
    # The database is asked nothing until the last handler has started.
    workers.wait_for_starts(starts)
    end = workers.wait_until(lambda: not database.execute(queue.ANY_RUNNING), "all jobs finished", 0.002)
    return end - workers.starts.since()[0]


def checked_rate(seconds: float, jobs: int, finished: int) -> Reading:
    if finished != jobs:
        raise BenchmarkError(f"The database shows {finished:,} finished jobs, not {jobs:,}.")
    return Reading({RATE: jobs / seconds}, f"{jobs:,} jobs")


def drain(bench: Bench, queue: Queue, *, workload: Workload, jobs: int) -> Reading:
    jobs = bench.scaled(jobs)
    with bench.server.database(queue) as database:
        fill(queue, database, workload, jobs)
        with running(queue, database.url, workload) as workers:
            seconds = time_drain(queue, database, workers, jobs * workload.attempts)
        return checked_rate(seconds, jobs, database.execute(queue.FINISHED))


def drain_together(bench: Bench, motir: Any, *, count: int, jobs: int) -> Reading:
    """The queue is paused until all the workers are up, or the first would drain while the rest import."""
    jobs, workload = bench.scaled(jobs), Workload()
    with bench.server.database(motir) as database:
        app, _ = motir.application(database.url, workload)
        app.queues.pause("queue-0")
        fill(motir, database, workload, jobs)
        with running(motir, database.url, workload, count) as workers:
            workers.wait_until_quiet()
            app.queues.resume("queue-0")
            seconds = time_drain(motir, database, workers, jobs)
        return checked_rate(seconds, jobs, database.execute(motir.FINISHED))


def _race(name: str, title: str, workload: Workload, target: float) -> Scenario:
    jobs = {"motir": JOBS, "pgqueuer": JOBS, "procrastinate": 2_000}
    entries = [Entry(who, who, partial(drain, workload=workload, jobs=jobs[who])) for who in jobs]
    if workload.slots:
        # Its slots also bound its batches. Without them, 500 is its fastest batch from 100 to 5,000.
        uncapped = partial(drain, workload=replace(workload, uncapped_batch=500), jobs=JOBS)
        entries.append(Entry("pgqueuer-uncapped", "pgqueuer", uncapped))
    return Scenario(name, title, entries, [Target(RATE, ">=", target, PEERS)])


def _variant(name: str, jobs: int = 20_000, **changes: Any) -> Entry:
    return Entry(name, "motir", partial(drain, workload=replace(Workload(), **changes), jobs=jobs))


SCENARIOS = [
    _race("drain-async", "Drain no-op jobs, 100 slots, async handlers", Workload(), 3),
    _race("drain-sync", "Drain no-op jobs, 100 slots, sync handlers", Workload(sync=True), 3),
    _race("drain-default", "Drain no-op async jobs, default settings", Workload(slots=None), 2),
    Scenario(
        "drain-variants",
        "Drain other kinds of job, 100 slots",
        [
            _variant("plain"),
            _variant("10kb-payloads", jobs=10_000, payload_bytes=10_000),
            _variant("1000-job-types", job_types=1_000),
            _variant("10-queues", job_types=10, queues=10),
            _variant("failing-twice", jobs=5_000, failing=True),
            _variant("async-timeout", timeout=60),
            _variant("sync-timeout", jobs=2_000, sync=True, timeout=60),
            _variant("concurrency-limit", jobs=10_000, concurrency_limit=50),
            # A rate that is never reached, so the figure is the cost of keeping it.
            _variant("rate-limit", jobs=10_000, rate_limit=1_000_000),
            Entry("four-workers", "motir", partial(drain_together, count=4, jobs=20_000)),
        ],
        first_is_baseline=True,
    ),
]

"""The dashboard's pages and the listing commands, on full tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.request import ProxyHandler, build_opener

from benchmarks.database import Database
from benchmarks.errors import BenchmarkError
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target
from benchmarks.workload import Workload

PAGES = (
    "/",
    "/?span=7d",
    "/schedules",
    "/schedules?problems=1",
    "/schedules?q=no-such-id",
    "/schedule?id=tenant-1",
    "/jobs",
    "/jobs?state=pending",
    "/jobs?state=running",
    "/jobs?job_id=no-such-job",
    "/jobs/1",
    "/dead",
)
COMMANDS = ("status", "health", "schedules list", "jobs list", "jobs list --state dead", "queues", "workers")

# Daily schedules at 240 different times, none of which fires in the next four hours.
SCHEDULES = """
    INSERT INTO motir.scheduled_job_definition (
        id, job_id, cron, catch_up, last_scheduled_for, last_enqueued_for, next_fire_at,
        created_at, active_since
    )
    SELECT 'tenant-' || n, 'noop-0', to_char(fire AT TIME ZONE 'UTC', 'FMMI FMHH24 "* * *"'), 'latest',
        fire, fire, fire + interval '24 hours', now() - interval '30 days', now() - interval '30 days'
    FROM generate_series(1, %s) AS n,
        LATERAL (SELECT date_trunc('minute', now()) - mod(n, 240) * interval '5 minutes') AS last (fire)
"""
# Five fires of each schedule and as many plain jobs, in order of time. One in 1,001 is dead.
FINISHED = """
    INSERT INTO motir.job_queue (
        job_id, state, attempts, run_at, created_at, started_at, finished_at,
        schedule_id, scheduled_for, event_name
    )
    SELECT job_id, CASE WHEN mod(hashtext(id || day), 1001) = 0 THEN 'dead' ELSE 'succeeded' END,
        1, at, at, at, at,
        CASE WHEN fired THEN id END, CASE WHEN fired THEN at END, CASE WHEN fired THEN 'scheduled.' || id END
    FROM motir.scheduled_job_definition, generate_series(0, 4) AS day, unnest(ARRAY[true, false]) AS fired,
        LATERAL (SELECT last_scheduled_for - day * interval '24 hours') AS fire (at)
    ORDER BY at
"""
RUNS = """
    INSERT INTO motir.job_run (
        job_queue_id, job_id, attempt, started_at, finished_at, scheduled_for, event_name, status, error
    )
    SELECT id, job_id, 1, started_at, finished_at, scheduled_for, event_name,
        CASE state WHEN 'dead' THEN 'failed' ELSE state END, CASE state WHEN 'dead' THEN 'RuntimeError' END
    FROM motir.job_queue ORDER BY id
"""
BACKLOG = """
    INSERT INTO motir.job_queue (job_id, queue, stage, run_at)
    SELECT 'noop-0', 'queue-' || mod(n, 3), stage, now() + wait
    FROM generate_series(1, %s) AS n,
        (VALUES ('ready', interval '-1 hour'), ('time', interval '1 day')) AS kinds (stage, wait)
"""


def seed(database: Database, schedules: int) -> None:
    """Ten finished jobs with their runs, one due job and one future job for each schedule."""
    database.execute(SCHEDULES, schedules)
    database.execute(FINISHED)
    database.execute(RUNS)
    database.execute(BACKLOG, schedules)
    database.execute("VACUUM ANALYZE")
    database.execute("CHECKPOINT")


def _seeded(bench: Bench, motir: Any) -> Database:
    database = bench.kept.enter_context(bench.server.database(motir))
    seed(database, bench.scaled(100_000))
    return database


def _reading(calls: dict[str, Callable[[], object]]) -> Reading:
    times = {
        name: 1000 * statistics.median(timeit.repeat(call, number=1, repeat=3))
        for name, call in calls.items()
    }
    return Reading(
        {"slowest ms": max(times.values())}, ", ".join(f"{name} {ms:.0f}" for name, ms in times.items())
    )


def pages(bench: Bench, motir: Any) -> Reading:
    from motir.web import serve_in_background  # only this scenario needs the web extra

    app, _ = motir.application(bench.once("seeded", partial(_seeded, bench, motir)).url, Workload())
    opener = build_opener(ProxyHandler({}))

    def load(address: str) -> None:
        with opener.open(address, timeout=60) as response:
            response.read()

    with serve_in_background(app, 0) as address:
        return _reading({page: partial(load, address + page) for page in PAGES})


def commands(bench: Bench, motir: Any) -> Reading:
    url = bench.once("seeded", partial(_seeded, bench, motir)).url

    # An installed package has its bytecode, which a checkout may lack. The first run writes it here.
    cache = bench.kept.enter_context(tempfile.TemporaryDirectory())
    environment = os.environ | {
        "DATABASE_URL": url,
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": cache,
    }

    def run(command: str) -> None:
        arguments = [sys.executable, "-m", "motir", *command.split()]
        ended = subprocess.run(arguments, env=environment, capture_output=True, text=True)
        # The seed has a backlog and no worker, so `health` exits 1.
        if ended.returncode != int(command == "health") or not ended.stdout:
            raise BenchmarkError(f"`motir {command}` exited with {ended.returncode}: {ended.stderr}")

    return _reading({command: partial(run, command) for command in COMMANDS})


_SIZES = "with 1,200,000 jobs, 1,000,000 runs and 100,000 schedules"
SCENARIOS = [
    Scenario(
        "pages",
        f"Dashboard pages {_SIZES}",
        [Entry("motir", "motir", pages)],
        [Target("slowest ms", "<=", 300)],
    ),
    Scenario(
        "listings",
        f"Listing commands {_SIZES}",
        [Entry("motir", "motir", commands)],
        [Target("slowest ms", "<=", 1000)],
    ),
]

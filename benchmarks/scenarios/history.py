"""A drain in tables that already hold millions of rows."""

import timeit
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from benchmarks.database import Database
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target
from benchmarks.scenarios.drain import JOBS, RATE, checked_rate, fill, time_drain
from benchmarks.workers import running
from benchmarks.workload import Workload

COPIED_COLUMNS = """
    SELECT array_agg(column_name::text) FROM information_schema.columns
    WHERE table_schema = 'motir' AND table_name = %s AND column_name <> 'id' AND is_generated = 'NEVER'
"""


def _multiply(database: Database, table: str, where: str, numbers: str, **changes: str) -> None:
    """Copy a row that motir wrote, once for each `n`, so the seed follows whatever columns there are."""
    columns = database.execute(COPIED_COLUMNS, table)
    values = [changes.get(column, f'original."{column}"') for column in columns]
    names = ", ".join(f'"{column}"' for column in columns)
    database.execute(
        f"INSERT INTO motir.{table} ({names}) SELECT {', '.join(values)} "
        f"FROM (SELECT * FROM motir.{table} WHERE {where} LIMIT 1) AS original, {numbers} AS numbers (n)"
    )


def _seeded(bench: Bench, motir: Any, finished: int, future: int) -> Database:
    database = bench.kept.enter_context(bench.server.database(motir))
    _, (job,) = motir.application(database.url, Workload())
    first = job.enqueue()
    with running(motir, database.url, Workload()) as workers:
        time_drain(motir, database, workers, 1)
    _multiply(database, "job_queue", "true", f"generate_series(2, {finished})")
    copies = f"(SELECT id FROM motir.job_queue WHERE id > {first.id})"
    _multiply(database, "job_run", "true", copies, job_queue_id="n")
    later = job.using(delay=timedelta(days=1)).enqueue()
    spread = "original.run_at + n * interval '1 second'"
    _multiply(database, "job_queue", f"id = {later.id}", f"generate_series(2, {future})", run_at=spread)
    # Otherwise autovacuum and the checkpointer would work through the seed during the rounds.
    database.execute("VACUUM (FREEZE, ANALYZE)")
    database.execute("CHECKPOINT")
    return database


def _drain_and_health(motir: Any, database: Database, jobs: int) -> Reading:
    last_id = database.execute("SELECT coalesce(max(id), 0) FROM motir.job_queue")
    fill(motir, database, Workload(), jobs)
    with running(motir, database.url, Workload()) as workers:
        seconds = time_drain(motir, database, workers, jobs)
    reading = checked_rate(seconds, jobs, database.execute(f"{motir.FINISHED} AND id > %s", last_id))
    app, _ = motir.application(database.url, Workload())
    health = 1000 * min(timeit.repeat(app.health, number=1, repeat=2))
    return replace(reading, values=reading.values | {"health ms": health})


def with_history(bench: Bench, motir: Any) -> Reading:
    finished, future = bench.scaled(5_000_000), bench.scaled(1_000_000)
    database = bench.once("history", partial(_seeded, bench, motir, finished, future))
    reading = _drain_and_health(motir, database, bench.scaled(JOBS))
    return replace(reading, note=f"{reading.note}; {finished:,} finished with their runs, {future:,} future")


def without_history(bench: Bench, motir: Any) -> Reading:
    with bench.server.database(motir) as database:
        return _drain_and_health(motir, database, bench.scaled(JOBS))


SCENARIOS = [
    Scenario(
        "drain-history",
        "Drain with 5,000,000 finished and 1,000,000 future jobs in the table",
        [Entry("history", "motir", with_history), Entry("empty", "motir", without_history)],
        [Target(RATE, ">=", 0.8, ("empty",))],
    )
]

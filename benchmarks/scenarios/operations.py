"""Calls that an operator waits for."""

import statistics
import timeit
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.errors import BenchmarkError
from benchmarks.scenario import Bench, Entry, Reading, Scenario
from benchmarks.scenarios.drain import time_drain
from benchmarks.scenarios.idle import not_due
from benchmarks.workers import running
from benchmarks.workload import Workload

DAYS_OF_RUNS = 7


def health(bench: Bench, motir: Any) -> Reading:
    schedules = bench.scaled(1_000)
    now = datetime.now(UTC)

    def run_a_week() -> Any:
        database = bench.kept.enter_context(bench.server.database(motir))
        motir.prepare(database.url, not_due(schedules))
        app, _ = motir.application(database.url, Workload())
        for number in range(schedules):
            app.schedules.backfill(f"schedule-{number}", now - timedelta(days=DAYS_OF_RUNS), now)
        with running(motir, database.url, Workload()) as workers:
            time_drain(motir, database, workers, 1 + schedules * DAYS_OF_RUNS)
        database.execute("VACUUM ANALYZE")
        return app

    app = bench.once("app", run_a_week)
    # A schedule is not judged before its second fire.
    later = now + timedelta(days=3)
    if (judged := len(app.health(now=later).entries)) != schedules:
        raise BenchmarkError(f"The health check listed {judged:,} schedules, not {schedules:,}.")
    seconds = statistics.median(timeit.repeat(lambda: app.health(now=later), number=1, repeat=3))
    return Reading({"ms": 1000 * seconds}, f"{schedules:,} schedules with {DAYS_OF_RUNS} runs each")


def backfill(bench: Bench, motir: Any) -> Reading:
    fires = bench.scaled(100_000)
    # Half a minute off the fires, so it does not matter which ends of the range are included.
    end = datetime.now(UTC).replace(second=30) - timedelta(days=1)
    start = end - timedelta(minutes=fires)
    with bench.server.database(motir) as database:
        app, (job,) = motir.application(database.url, Workload())
        app.schedules.put("minutely", job=job, cron="* * * * *", catch_up="all")
        seconds = timeit.timeit(
            lambda: app.schedules.backfill("minutely", start, end), "gc.enable()", number=1
        )
        if (rows := database.execute("SELECT count(*) FROM motir.job_queue")) != fires:
            raise BenchmarkError(f"The backfill enqueued {rows:,} fires, not {fires:,}.")
    return Reading({"fires/s": fires / seconds}, f"{fires:,} fires")


SCENARIOS = [
    Scenario("health", "One health check", [Entry("motir", "motir", health)]),
    Scenario("backfill", "One backfill", [Entry("motir", "motir", backfill)]),
]

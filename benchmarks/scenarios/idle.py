"""What it costs to have nothing to do."""

import statistics
import time
import timeit
from functools import partial
from typing import Any

from benchmarks.contenders import Contender
from benchmarks.errors import BenchmarkError
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target
from benchmarks.workers import idling
from benchmarks.workload import Workload

CPU = "% of a core"
STATEMENTS = "statements/s"
TICKS = 300
STATEMENTS_SO_FAR = """
    SELECT coalesce(sum(calls), 0)::float FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def not_due(schedules: int) -> Workload:
    """Daily schedules whose last and next fires are both half a day away."""
    return Workload(slots=None, schedules=schedules, instant=int(time.time()) + 12 * 3600)


def idle_worker(bench: Bench, contender: Contender) -> Reading:
    seconds = bench.scaled(10, at_least=2)
    counting = bench.server.counts_statements
    with bench.server.database(contender) as database:
        if counting:
            name = database.execute("SELECT current_database()")
            database.execute("CREATE EXTENSION pg_stat_statements")
            database.execute(f"ALTER DATABASE {name} SET pg_stat_statements.track = 'top'")
            database.execute("SET pg_stat_statements.track = 'none'")
        with idling(contender, database.url, not_due(1)) as workers:

            def totals() -> dict[str, float]:
                used = {CPU: 100 * workers.cpu_seconds()}
                return used | {STATEMENTS: database.execute(STATEMENTS_SO_FAR)} if counting else used

            before, deadline = totals(), time.time() + seconds
            workers.wait_until(lambda: time.time() >= deadline, "the watch ended", 0.05)
            rates = {metric: (total - before[metric]) / seconds for metric, total in totals().items()}
    note = f"{seconds} s" if counting else f"{seconds} s; preload pg_stat_statements to count statements"
    return Reading(rates, note)


def idle_tick(bench: Bench, motir: Any, *, schedules: int) -> Reading:
    schedules = bench.scaled(schedules, at_least=100)

    def start_scheduler() -> Any:
        database = bench.kept.enter_context(bench.server.database(motir))
        motir.prepare(database.url, not_due(schedules))
        database.execute("VACUUM ANALYZE")
        scheduler = motir.application(database.url, Workload())[0].scheduler()
        scheduler.start()
        return scheduler

    scheduler = bench.once(schedules, start_scheduler)
    if (tick := scheduler.tick()).enqueued or tick.failed:
        raise BenchmarkError("The tick was not idle: it enqueued a fire, or a schedule failed.")
    seconds = statistics.median(timeit.repeat(scheduler.tick, number=1, repeat=TICKS))
    return Reading({"ms": 1000 * seconds}, f"{schedules:,} schedules, median of {TICKS} ticks")


SCENARIOS = [
    Scenario(
        "idle-worker",
        "An idle worker and its children, default settings, one daily schedule",
        [
            Entry(who, who, idle_worker, first_round_only=who != "motir")
            for who in ("motir", "pgqueuer", "procrastinate")
        ],
        [Target(CPU, "<", 1), Target(STATEMENTS, "<=", 3)],
    ),
    Scenario(
        "idle-tick",
        "A tick with nothing due, by the number of stored schedules",
        [
            Entry("million", "motir", partial(idle_tick, schedules=1_000_000)),
            Entry("hundred", "motir", partial(idle_tick, schedules=100)),
        ],
        [Target("ms", "<=", 2, ("hundred",))],
    ),
]

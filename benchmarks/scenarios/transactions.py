"""Application transactions that each insert a row and enqueue a job, 32 at once.

A transaction that has sent NOTIFY commits under one lock for the whole server, with or without a
listener. No worker runs here, so that lock is all that differs between the entries.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from threading import Barrier
from typing import Any

from sqlalchemy import create_engine, make_url, text

from benchmarks.contenders import load
from benchmarks.scenario import Bench, Entry, Reading, Scenario, percentile
from benchmarks.workload import Workload

PROCESSES = 4
THREADS = 8
BARRIER_SECONDS = 60
INSERT = text("INSERT INTO purchase (amount) VALUES (1)")
# In the same statement, so that this entry makes no more round trips than the others.
INSERT_AND_NOTIFY = text("INSERT INTO purchase (amount) VALUES (1) RETURNING pg_notify('purchase', '')")


def _client(url: str, settings: dict[str, Any], always: bool, seconds: float, ready: Barrier) -> list[float]:
    """One application process. Returns how long each of its transactions took."""
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg2"), pool_size=THREADS)
    _, (job,) = load("motir").application(url, Workload(), **settings)

    def thread(_: int) -> list[float]:
        with engine.connect() as connection:

            def transact() -> float:
                began = time.perf_counter()
                with connection.begin():
                    connection.execute(INSERT_AND_NOTIFY if always else INSERT)
                    job.using(session=connection).enqueue()
                return time.perf_counter() - began

            transact()
            ready.wait(BARRIER_SECONDS)
            deadline = time.perf_counter() + seconds
            durations = []
            while time.perf_counter() < deadline:
                durations.append(transact())
            return durations

    with ThreadPoolExecutor(THREADS) as threads:
        return [duration for durations in threads.map(thread, range(THREADS)) for duration in durations]


def transactions(bench: Bench, motir: Any, *, settings: dict[str, Any], always: bool = False) -> Reading:
    seconds = max(2 * bench.scale, 0.3)
    spawn = multiprocessing.get_context("spawn")
    # Kept for all rounds, because starting them takes longer than a measurement.
    manager = bench.once("manager", lambda: bench.kept.enter_context(spawn.Manager()))
    pool = bench.once("pool", lambda: bench.kept.enter_context(ProcessPoolExecutor(PROCESSES, spawn)))
    with bench.server.database(motir) as database:
        database.execute("CREATE TABLE purchase (id bigserial PRIMARY KEY, amount integer)")
        ready = manager.Barrier(PROCESSES * THREADS)
        clients = [
            pool.submit(_client, database.url, settings, always, seconds, ready) for _ in range(PROCESSES)
        ]
        durations = [duration for client in clients for duration in client.result()]
    return Reading(
        {"transactions/s": len(durations) / seconds, "p99 ms": 1000 * percentile(durations, 99)},
        f"{PROCESSES} processes of {THREADS} threads, {seconds:g} s",
    )


SCENARIOS = [
    Scenario(
        "transactions",
        "32 application transactions at once, each with an insert and an enqueue",
        [
            Entry("default", "motir", partial(transactions, settings={})),
            Entry("never-notify", "motir", partial(transactions, settings={"notify": False})),
            Entry("always-notify", "motir", partial(transactions, settings={"notify": False}, always=True)),
        ],
    )
]

"""PgQueuer on asyncpg and uvloop, with its durable tables."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import asyncpg
import uvloop
from pgqueuer import PgQueuer
from pgqueuer.db import AsyncpgDriver
from pgqueuer.queries import Queries

from benchmarks.starts import record_start
from benchmarks.workload import Workload

ANY_RUNNING = "SELECT EXISTS (SELECT FROM pgqueuer WHERE status = 'picked')"
FINISHED = "SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'"


async def noop(job: object) -> None:
    record_start()


async def noop_on_thread(job: object) -> None:
    # PgQueuer takes only async handlers, and tells users to wrap sync code like this.
    await asyncio.to_thread(record_start)


@asynccontextmanager
async def _driver(url: str) -> AsyncIterator[AsyncpgDriver]:
    connection = await asyncpg.connect(url)
    try:
        yield AsyncpgDriver(connection)
    finally:
        await connection.close()


def install(url: str) -> None:
    async def run() -> None:
        async with _driver(url) as driver:
            await Queries(driver).install()

    uvloop.run(run())


def command(workload: Workload) -> list[str]:
    return [sys.executable, "-c", f"from {__name__} import work; work()"]


def prepare(url: str, workload: Workload) -> None:
    enqueue(url, workload, [1])


def enqueue(url: str, workload: Workload, calls: Iterable[int]) -> None:
    async def run() -> None:
        async with _driver(url) as driver:
            queries = Queries(driver)
            for size in calls:
                await queries.enqueue(["noop"] * size, [None] * size, [0] * size)

    uvloop.run(run())


def work() -> None:
    workload = Workload.from_environment()
    settings = {}
    if workload.uncapped_batch:
        settings = {"batch_size": workload.uncapped_batch}
    elif workload.slots:
        # Half the slots is the largest batch that it accepts, and the fastest. A pool is no faster.
        settings = {"max_concurrent_tasks": workload.slots, "batch_size": workload.slots // 2}

    async def run() -> None:
        async with _driver(os.environ["DATABASE_URL"]) as driver:
            queuer = PgQueuer(driver)
            queuer.entrypoint("noop")(noop_on_thread if workload.sync else noop)
            for number in range(workload.schedules):
                queuer.schedule(f"schedule-{number}", workload.trailing_seconds_cron())(noop)
            await queuer.run(**settings)

    uvloop.run(run())

"""Procrastinate on psycopg 3 and uvloop, without its command line's log line for each job."""

import os
import sys
from collections.abc import Iterable

import procrastinate
import uvloop

from benchmarks.starts import record_start
from benchmarks.workload import Workload

ANY_RUNNING = "SELECT EXISTS (SELECT FROM procrastinate_jobs WHERE status = 'doing')"
FINISHED = "SELECT count(*) FROM procrastinate_jobs WHERE status = 'succeeded'"


async def noop(timestamp: int = 0) -> None:
    record_start()


def sync_noop(timestamp: int = 0) -> None:
    record_start()


def _application(connector: procrastinate.BaseConnector, workload: Workload) -> procrastinate.App:
    app = procrastinate.App(connector=connector)
    app.task(name="noop")(sync_noop if workload.sync else noop)
    return app


def _client(url: str) -> procrastinate.App:
    # Its sync connector is the faster one for a caller that makes one call at a time.
    return _application(procrastinate.SyncPsycopgConnector(conninfo=url, min_size=1), Workload())


def install(url: str) -> None:
    with _client(url).open() as app:
        app.schema_manager.apply_schema()


def command(workload: Workload) -> list[str]:
    return [sys.executable, "-c", f"from {__name__} import work; work()"]


def prepare(url: str, workload: Workload) -> None:
    enqueue(url, workload, [1])


def enqueue(url: str, workload: Workload, calls: Iterable[int]) -> None:
    with _client(url).open() as app:
        task = app.tasks["noop"]
        for size in calls:
            if size == 1:
                task.defer()
            else:
                task.batch_defer(*[{}] * size)


def work() -> None:
    workload = Workload.from_environment()
    app = _application(procrastinate.PsycopgConnector(conninfo=os.environ["DATABASE_URL"]), workload)
    for number in range(workload.schedules):
        app.periodic(cron=workload.trailing_seconds_cron(), periodic_id=str(number))(app.tasks["noop"])

    async def run() -> None:
        async with app.open_async():
            await app.run_worker_async(**({"concurrency": workload.slots} if workload.slots else {}))

    uvloop.run(run())

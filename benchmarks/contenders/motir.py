"""motir under `motir worker`, through its public interface."""

import itertools
import random
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import motir
from benchmarks.starts import record_start
from benchmarks.workload import Workload

ANY_RUNNING = "SELECT EXISTS (SELECT FROM motir.job_queue WHERE state = 'running')"
FINISHED = "SELECT count(*) FROM motir.job_queue WHERE state IN ('succeeded', 'dead')"
SCHEDULES_A_CALL = 10_000
CRON_SHAPES = (
    "{0:%-S %-M %-H} * * *",
    "{0:%-S %-M} * * * *",
    "{0:%-S %-M %-H} * * {0:%w}",
    "{0:%-S %-M %-H %-d} * *",
    "{0:%-S %-M %-H %-d %-m} *",
    "{0:%-S %-M %-H},{1} * * *",
)


async def noop(text: str = "") -> None:
    record_start()


def sync_noop(text: str = "") -> None:
    record_start()


async def fail(text: str = "") -> None:
    record_start()
    raise RuntimeError("This job always fails.")


def application(url: str | None, workload: Workload, **settings: Any) -> tuple[motir.App, list[Any]]:
    """The app and its jobs."""
    app = motir.App(url, routing=motir.route_all, require_schedules=False, **settings)
    options: dict[str, Any] = {"timeout": workload.timeout}
    if workload.failing:
        options |= {"max_attempts": workload.attempts, "backoff": 0.001}
    if workload.concurrency_limit:
        options["concurrency"] = workload.concurrency_limit
    if workload.rate_limit:
        options["rate"] = (workload.rate_limit, 1)
    handler = fail if workload.failing else sync_noop if workload.sync else noop
    return app, [
        app.job(f"noop-{number}", queue=f"queue-{number % workload.queues}", **options)(handler)
        for number in range(workload.job_types)
    ]


app, _ = application(None, Workload.from_environment())


def install(url: str) -> None:
    application(url, Workload())[0].migrate()


def command(workload: Workload) -> list[str]:
    worker = [sys.executable, str(Path(sysconfig.get_path("scripts"), "motir")), "worker", f"{__name__}:app"]
    return [*worker, f"--concurrency={workload.slots}"] if workload.slots else worker


def prepare(url: str, workload: Workload) -> None:
    app, (job,) = application(url, workload)
    schedules = (
        {"id": f"schedule-{number}", "job": job, "cron": cron, "timezone": zone, "catch_up": "all"}
        for number, (cron, zone) in zip(range(workload.schedules), _expressions(workload), strict=False)
    )
    while batch := list(itertools.islice(schedules, SCHEDULES_A_CALL)):
        app.schedules.put_many(batch)
    job.enqueue()


def _expressions(workload: Workload) -> Iterator[tuple[str, str]]:
    if not workload.mixed_schedules:
        return itertools.repeat(("{} {} {} * * *".format(*workload.cron_fields()), "UTC"))
    assert workload.instant is not None
    names = files("tzdata").joinpath("zones").read_text().split()
    zones = [name for name in names if name.startswith(("America/", "Asia/", "Europe/"))]
    local = {zone: datetime.fromtimestamp(workload.instant, _load_zone(zone)) for zone in zones}
    return itertools.cycle(
        (shape.format(at, (at.hour + 12) % 24), zone) for shape in CRON_SHAPES for zone, at in local.items()
    )


def _load_zone(name: str) -> ZoneInfo:
    # From tzdata, as motir does: the system's rules may be older, and put a fire on another instant.
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file)


def enqueue(url: str, workload: Workload, calls: Iterable[int]) -> None:
    # Random text, so that PostgreSQL cannot compress it away.
    text = random.Random(0).randbytes(workload.payload_bytes // 2).hex()
    arguments = {"text": text} if text else {}
    for size, job in zip(calls, itertools.cycle(application(url, workload)[1])):
        if size == 1:
            job.enqueue(**arguments)
        else:
            job.enqueue_many([arguments] * size)

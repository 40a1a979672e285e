"""APScheduler with its SQLAlchemy job store. It is no queue, so it enters only the schedule scenarios."""

import os
import sys
from datetime import UTC

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.blocking import BlockingScheduler
from apscheduler.triggers.cron import CronTrigger
from sqlalchemy import make_url

from benchmarks.starts import record_start
from benchmarks.workload import Workload


def noop() -> None:
    record_start()


def _store(url: str) -> SQLAlchemyJobStore:
    return SQLAlchemyJobStore(url=make_url(url).set(drivername="postgresql+psycopg2"))


def install(url: str) -> None:
    store = _store(url)
    store.jobs_t.create(store.engine)
    store.shutdown()


def command(workload: Workload) -> list[str]:
    return [sys.executable, "-c", f"from {__name__} import work; work()"]


def prepare(url: str, workload: Workload) -> None:
    """Nothing: only the process that runs the scheduler may write to its store."""


def work() -> None:
    workload = Workload.from_environment()
    scheduler = BlockingScheduler(
        jobstores={"default": _store(os.environ["DATABASE_URL"])},
        executors={"default": ThreadPoolExecutor(workload.slots)} if workload.slots else {},
        # By default it drops a fire that is more than a second late.
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )
    second, minute, hour = workload.cron_fields()
    trigger = CronTrigger(second=second, minute=minute, hour=hour, timezone=UTC)
    for number in range(workload.schedules):
        scheduler.add_job(noop, trigger, id=str(number))
    scheduler.add_job(noop, id="first")
    scheduler.start()

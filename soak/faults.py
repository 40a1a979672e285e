"""The faults, and their seeded order."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random

from sqlalchemy import func, select, text

from motir.models import JobQueue, WorkerLease
from soak.fleet import LEASE, Worker
from soak.rig import Rig

_KILL_CONNECTIONS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
)
_JOBS_HELD = (
    select(WorkerLease.pid, func.count())
    .join(JobQueue, JobQueue.worker_id == WorkerLease.id)
    .where(JobQueue.state == "running")
    .group_by(WorkerLease.pid)
)


def kill_worker(rig: Rig, random: Random) -> None:
    _victim(rig, spare_eldest=True).kill()


def terminate_worker(rig: Rig, random: Random) -> None:
    _victim(rig, spare_eldest=True).terminate()


def freeze_worker(rig: Rig, random: Random) -> None:
    _victim(rig).freeze(LEASE * random.uniform(1.5, 3))


def kill_child(rig: Rig, random: Random) -> None:
    def killed() -> bool:
        with suppress(ProcessLookupError):
            if children := _victim(rig).children():
                os.kill(random.choice(children), signal.SIGKILL)
                return True
        return False

    rig.fleet.require("a child to kill", killed)


def kill_connections(rig: Rig, random: Random) -> None:
    # Here and below: a worker that cannot reach the database as it starts exits, and is right to.
    rig.fleet.wait_until_ready()
    rig.execute(_KILL_CONNECTIONS)


def crash_server(rig: Rig, random: Random) -> None:
    rig.fleet.wait_until_ready()
    rig.server.stop()
    time.sleep(LEASE * random.uniform(0, 1.5))
    rig.start_server()


FAULTS = (kill_worker, terminate_worker, freeze_worker, kill_child, kill_connections, crash_server)


def shuffled_faults(random: Random) -> Iterator[Callable[[Rig, Random], None]]:
    """In rounds of one each, so that a short soak has every kind."""
    while True:
        yield from random.sample(FAULTS, len(FAULTS))


def _victim(rig: Rig, *, spare_eldest: bool = False) -> Worker:
    """The one with the most to lose. The first is never ended: a leak shows only in a long life."""

    def candidates() -> list[Worker]:
        return [worker for worker in rig.fleet.workers[spare_eldest:] if worker.undisturbed]

    rig.fleet.require("a worker to disturb", candidates)
    held = dict(rig.execute(_JOBS_HELD))
    return max(candidates(), key=lambda worker: held.get(worker.process.pid, 0))

"""The systems that are timed. Each is a module, which is also the application that its workers run."""

import importlib
from collections.abc import Iterable
from typing import Any, Protocol

from benchmarks.workload import Workload


class Contender(Protocol):
    def install(self, url: str) -> None:
        """Create the tables."""

    def command(self, workload: Workload) -> list[str]:
        """Starts a worker, which finds DATABASE_URL and the workload in its environment."""

    def prepare(self, url: str, workload: Workload) -> None:
        """Leave one job for a worker to start with, and the schedules unless it declares them itself."""


class Queue(Contender, Protocol):
    # SQL: whether any job is claimed and not yet finished, by an index.
    ANY_RUNNING: str
    # SQL: how many jobs have finished.
    FINISHED: str

    def enqueue(self, url: str, workload: Workload, calls: Iterable[int]) -> None:
        """Make one committed call for each number, with that many jobs.

        The caller times and paces the calls from inside the iterable, so that an async client stays
        in one coroutine, as it would in an application.
        """


def load(name: str) -> Any:
    """Imported on demand, so a peer that is not selected need not be installed."""
    return importlib.import_module(f"{__name__}.{name}")

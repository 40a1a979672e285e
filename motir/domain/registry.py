"""The jobs and hooks that one app declares."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from motir.domain.errors import DuplicateJob, InvalidArgument
from motir.domain.job_spec import JobSpec
from motir.domain.run import Run
from motir.domain.schedule import Definition


class Registry:
    """Filled as modules are imported, and read once a scheduler or worker starts."""

    def __init__(self) -> None:
        self.jobs: dict[str, JobSpec] = {}
        #: The ids of the jobs that are crontab lines, and this machine's zone if any of them is read in it.
        self.commands: set[str] = set()
        self.machine_zone: str | None = None
        self.on_startup: list[Callable[[], Any]] = []
        self.on_shutdown: list[Callable[[], Any]] = []
        self.around_run: list[Callable[[Run], AbstractContextManager[Any]]] = []

    def add(self, spec: JobSpec) -> None:
        if holder := self.jobs.get(spec.id):
            raise DuplicateJob(
                f"Job id {spec.id!r} is declared twice, by {_place(holder)} and by {_place(spec)}. "
                "Give each job an id of its own."
            )
        self.jobs[spec.id] = spec

    def add_around(self, hook: Callable[[Run], Any]) -> None:
        original = inspect.unwrap(hook)
        if inspect.isasyncgenfunction(original) or inspect.iscoroutinefunction(original):
            raise InvalidArgument(
                "An around_run hook wraps sync and async runs alike. Write it with def, not async def."
            )
        self.around_run.append(contextmanager(hook) if inspect.isgeneratorfunction(hook) else hook)

    def schedules(self) -> dict[str, Definition]:
        return {spec.id: spec.schedule for spec in self.jobs.values() if spec.schedule}

    def subscribers(self, event: str) -> list[JobSpec]:
        return [spec for spec in self.jobs.values() if event in spec.events]


def _place(spec: JobSpec) -> str:
    return f"{spec.handler.__module__}.{getattr(spec.handler, '__qualname__', type(spec.handler).__name__)}"

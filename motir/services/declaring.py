"""Keeping one version of each declared schedule in force while two versions of the code run."""

import logging
from datetime import datetime, timedelta

from motir.domain.errors import InvalidArgument
from motir.domain.registry import Registry
from motir.repository.job_queue import JobQueueRepository
from motir.repository.schedule_store import Stored
from motir.services.schedule_writing import store

log = logging.getLogger("motir.scheduler")


class Declarer:
    """Of the versions that live workers declare, the most recently introduced is stored."""

    def __init__(self, registry: Registry, lease: float, now: datetime) -> None:
        self.schedules = registry.schedules()
        self.outvoted: set[str] = set()
        self._jobs = [spec.defaults for spec in registry.jobs.values()]
        self._versions = [(id, definition.digest) for id, definition in self.schedules.items()]
        self._grace = timedelta(seconds=lease / 2)
        self._older = self._newer = now

    def introduce(self, repository: JobQueueRepository, now: datetime) -> None:
        for stored in repository.schedules.read(self.schedules).values():
            if not _is_ours(stored):
                raise InvalidArgument(
                    f"Job {stored.definition.id!r} declares a schedule, "
                    "but one with that id was put at run time "
                    f"for job {stored.definition.job_id!r}. Delete that schedule, or rename the job."
                )
        repository.declarations.declare_jobs(self._jobs)
        repository.declarations.introduce(self._versions)
        self.reconcile(repository, now)

    def reconcile(self, repository: JobQueueRepository, now: datetime) -> None:
        if not self._versions:
            return
        # Others are judged alive as of an earlier look of our own. After an outage, whoever reconnects
        # first would otherwise find every newer worker dead.
        if now - self._newer >= self._grace:
            self._older, self._newer = self._newer, now
        differing = repository.declarations.not_in_force(self._versions, self._older)
        outvoted = {id for id, newer_is_live in differing.items() if newer_is_live}
        for id in sorted(outvoted - self.outvoted):
            log.info("Schedule %s follows the newer definition of another live worker", id)
        self.outvoted = outvoted
        ours = {id: self.schedules[id] for id in differing.keys() - outvoted}
        store(repository, ours, now, declared=True, may_replace=_is_ours)


def _is_ours(stored: Stored) -> bool:
    """A schedule that was put under its own job's id may move into code."""
    return stored.definition.job_id == stored.definition.id

"""A worker's or scheduler's lease: while it lasts, its jobs are its own and its declarations count."""

import os
import secrets
import socket
from collections.abc import Sequence

from motir.domain.clock import Clock
from motir.domain.errors import InvalidArgument
from motir.domain.registry import Registry
from motir.repository.job_queue import JobQueueRepository
from motir.repository.leasing import Holder
from motir.services.timekeeping import pinned


class Presence:
    """The id is random, because workers may share a host name and a pid. It fits a JSON number."""

    def __init__(
        self,
        registry: Registry,
        clock: Clock,
        lease: float,
        concurrency: int = 0,
        queues: Sequence[str] | None = None,
    ) -> None:
        self.id = secrets.randbits(48)
        self.lease = lease
        self._clock = clock
        job_ids = list(registry.jobs) if concurrency else []
        digests = [definition.digest for definition in registry.schedules().values()]
        self._holder = Holder(
            self.id,
            socket.gethostname(),
            os.getpid(),
            concurrency,
            queues,
            job_ids,
            digests,
            registry.machine_zone,
        )
        self._commands = registry.commands

    def join(self, repository: JobQueueRepository) -> None:
        """The first renewal. It precedes the check, so two workers that start together cannot both pass."""
        self.renew(repository)
        if (zone := self._holder.machine_zone) is None:
            return
        for host, theirs, job_ids in repository.leasing.in_other_zones(zone, pinned(self._clock)):
            if not self._commands.isdisjoint(job_ids):
                self.give_up(repository)
                raise InvalidArgument(
                    f"This machine reads the crontab in {zone}, but the live worker on {host!r} reads it in "
                    f"{theirs}. Put CRON_TZ={theirs} at the top of the crontab, or give both the same TZ."
                )

    def renew(self, repository: JobQueueRepository) -> None:
        repository.leasing.renew(self._holder, self.lease, pinned(self._clock))

    def give_up(self, repository: JobQueueRepository) -> None:
        repository.leasing.give_up(self._holder)

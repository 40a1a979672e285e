"""A worker's or scheduler's lease: while it lasts, its jobs are its own and its declarations count."""

import os
import secrets
import socket
from collections.abc import Sequence

from motir.domain.clock import Clock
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
            self.id, socket.gethostname(), os.getpid(), concurrency, queues, job_ids, digests
        )

    def renew(self, repository: JobQueueRepository) -> None:
        repository.leasing.renew(self._holder, self.lease, pinned(self._clock))

    def give_up(self, repository: JobQueueRepository) -> None:
        repository.leasing.give_up(self._holder)

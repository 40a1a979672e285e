"""Pausing queues: `app.queues`."""

from typing import Any

from motir.domain.bounds import check_name
from motir.domain.clock import Clock
from motir.domain.states import Wake
from motir.repository.database import Repositories
from motir.services.asynchronous import asynchronous
from motir.services.timekeeping import pinned


class Queues:
    """A queue needs no declaring: it is a name on a job."""

    def __init__(self, repositories: Repositories, clock: Clock) -> None:
        self._repositories = repositories
        self._clock = clock

    def pause(self, name: str, *, session: Any = None) -> None:
        """No worker claims from it until `resume`. Claimed jobs finish, and enqueueing goes on."""
        with self._repositories(session) as repository:
            repository.jobs.pause_queue(check_name("queue", name), pinned(self._clock))

    def resume(self, name: str, *, session: Any = None) -> None:
        with self._repositories(session) as repository:
            repository.jobs.resume_queue(check_name("queue", name))
            repository.notifications.send(Wake.SURVEY)

    def paused(self) -> list[str]:
        with self._repositories() as repository:
            return repository.jobs.paused_queues()

    pause_async = asynchronous(pause)
    resume_async = asynchronous(resume)

"""A second connection, so that the server can settle one large batch while it claims the next."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from motir.repository.database import Database
from motir.repository.job_queue import JobQueueRepository
from motir.worker.link import Link

R = TypeVar("R")

_REST_AFTER_FAILURE = 60.0


class Sideline:
    """Only ever a shortcut: what fails here is left for the main connection."""

    def __init__(self, database: Database, patience: float) -> None:
        self.link = Link(database.connect, patience)
        self._schema = database.schema
        self._usable_at = 0.0

    @property
    def is_usable(self) -> bool:
        return monotonic() >= self._usable_at

    def run(self, work: Callable[[JobQueueRepository], R], meanwhile: Callable[[], None]) -> R | None:
        """Do `work` here and `meanwhile` on the calling thread. None if `work` failed."""
        results: list[R] = []

        def attempt() -> None:
            try:
                results.append(work(JobQueueRepository(self.link.open(), self._schema)))
            except Exception:
                self.link.close()
                self._usable_at = monotonic() + _REST_AFTER_FAILURE

        thread = threading.Thread(target=attempt, name="motir-sideline", daemon=True)
        thread.start()
        try:
            meanwhile()
        finally:
            thread.join()
        return results[0] if results else None

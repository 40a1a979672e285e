"""A second connection, so that the server can settle one large batch while it claims the next."""

import threading
from collections.abc import Callable
from time import monotonic

from motir.domain.settlement import Settlement
from motir.repository.database import Database
from motir.repository.job_queue import JobQueueRepository
from motir.repository.settling import Settled
from motir.worker.link import Link

Write = Callable[[JobQueueRepository, list[Settlement]], Settled]

_REST_AFTER_FAILURE = 60.0
_IDLE = 30.0
_LONGEST_WAIT = 0.25


class Sideline:
    """Only ever a shortcut: the loop never waits long for it, and writes itself what fails here."""

    def __init__(self, database: Database, patience: float, write: Write) -> None:
        self.link = Link(database.connect, patience)
        #: What it has taken, until `collect`.
        self.batch: list[Settlement] = []
        self._schema = database.schema
        self._write = write
        self._written: Settled | None = None
        self._free = threading.Event()
        self._free.set()
        self._usable_at = self._used_at = 0.0
        self._closed = False

    def take(self, batch: list[Settlement]) -> bool:
        """Start to write the batch. With no connection yet it declines, and opens one for the next."""
        if not self._free.is_set() or monotonic() < self._usable_at:
            return False
        self.batch = batch if self.link.connection else []
        self._used_at = monotonic()
        self._free.clear()
        try:
            threading.Thread(target=self._work, args=[self.batch], name="motir-sideline", daemon=True).start()
        except RuntimeError:  # the system has no thread to spare
            self._free.set()
        return bool(self.batch)

    def wait(self) -> bool:
        """Whether the batch can be collected, after a short wait."""
        return self._free.wait(_LONGEST_WAIT)

    def collect(self) -> Settled | None:
        """What was written of the batch, or None if that failed."""
        written, self.batch, self._written = self._written, [], None
        return written

    def close_if_idle(self) -> None:
        if self._free.is_set() and monotonic() - self._used_at > _IDLE:
            self.link.close()

    def close(self) -> None:
        """A thread that is still at work closes the connection when it ends."""
        self._closed = True
        if self._free.is_set():
            self.link.close()
        else:
            self.link.cut()

    def _work(self, batch: list[Settlement]) -> None:
        try:
            connection = self.link.open()
            if batch:
                self._written = self._write(JobQueueRepository(connection, self._schema), batch)
        except Exception:
            self._usable_at = monotonic() + _REST_AFTER_FAILURE
            self.link.close()
        finally:
            self._free.set()
        if self._closed:
            self.link.close()

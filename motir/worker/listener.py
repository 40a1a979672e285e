"""LISTEN, on a thread and a connection of its own, so that its troubles never hold up the loop."""

import logging
import selectors
import threading
from collections.abc import Callable
from typing import Any

import psycopg2
from sqlalchemy.exc import SQLAlchemyError

from motir.domain.errors import MotirError
from motir.domain.states import Wake
from motir.repository.database import Database
from motir.repository.job_queue import JobQueueRepository
from motir.worker.link import Link

log = logging.getLogger("motir.worker")

PROBE_EVERY = 5.0
_PROBE_PATIENCE = 3.0
_RETRY_AFTER = 1.0


class Listener:
    """`trusted` says that the user named this connection as one that can listen."""

    def __init__(self, database: Database, on_wake: Callable[[str], None], *, trusted: bool) -> None:
        self.link = Link(database.connect, _PROBE_PATIENCE)
        self._schema = database.schema
        self._on_wake = on_wake
        self._trusted = trusted
        self._stopped = threading.Event()
        self._deaf = False

    def start(self) -> None:
        threading.Thread(target=self._run, name="motir-listener", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.link.cut()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._listen()
                break
            except (SQLAlchemyError, MotirError, psycopg2.Error, OSError):
                if not (self._deaf or self._stopped.is_set()):
                    log.warning("Cannot LISTEN; jobs start by polling until that is possible again")
                self._deaf = True
            finally:
                self.link.close()
            self._stopped.wait(_RETRY_AFTER)

    def _listen(self) -> None:
        repository = JobQueueRepository(self.link.open(), self._schema)
        if not self._trusted and repository.notifications.behind_pooler():
            # A LISTEN would stay on a server connection that the pooler lends to others.
            log.info(
                "The database is behind a pooler, so jobs start by polling. --listen-url makes that faster"
            )
            return
        repository.notifications.listen()
        if self._deaf:
            log.info("Listening again")
        self._deaf = False
        self._on_wake(Wake.SURVEY)
        driver: Any = repository.connection().connection.driver_connection
        with selectors.DefaultSelector() as selector:
            selector.register(driver, selectors.EVENT_READ)
            while not self._stopped.is_set():
                if selector.select(PROBE_EVERY):
                    driver.poll()
                else:
                    repository.surveying.database_time()
                for wake in {notification.payload for notification in driver.notifies}:
                    self._on_wake(wake)
                driver.notifies.clear()

"""A connection with a deadline on the client's side, since a frozen server or proxy enforces none."""

import math
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from sqlalchemy import Connection, event


class Link:
    """One thread uses it. Another calls `cut_if_overdue`, which makes a blocked statement fail."""

    def __init__(self, connect: Callable[[], Connection], patience: float) -> None:
        self.connection: Connection | None = None
        self._connect = connect
        self._patience = patience
        self._deadline = math.inf
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def open(self) -> Connection:
        if self.connection is None:
            connection = self._connect()
            driver: Any = connection.connection.driver_connection
            self._socket = socket.socket(fileno=os.dup(driver.fileno()))
            event.listen(connection, "before_cursor_execute", self._arm)
            event.listen(connection, "after_cursor_execute", self._disarm)
            self.connection = connection
        return self.connection

    def close(self) -> None:
        """Discards the connection: it may lead to a server that is gone, or now a standby."""
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()
        with self._lock:
            self._deadline = math.inf
            if self._socket:
                self._socket.close()
                self._socket = None

    def cut_if_overdue(self) -> None:
        if monotonic() > self._deadline:
            self.cut()

    def cut(self) -> None:
        with self._lock, suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def _arm(self, *_: Any) -> None:
        self._deadline = monotonic() + self._patience

    def _disarm(self, *_: Any) -> None:
        self._deadline = math.inf

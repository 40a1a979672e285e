"""A limit on each wait for the database, for a command that someone is watching."""

import selectors
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg2
from psycopg2 import extensions

from motir.repository.database import CONNECT_DEFAULTS

_AWAITED = {extensions.POLL_READ: selectors.EVENT_READ, extensions.POLL_WRITE: selectors.EVENT_WRITE}


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """It holds for every psycopg2 connection of the process, so it is not for use inside an application.

    The limit is on the client's side, since a frozen server or proxy enforces none. Waiting in Python
    also lets Ctrl-C through.
    """

    def wait(connection: Any) -> None:
        while (state := connection.poll()) != extensions.POLL_OK:
            limit = seconds
            if connection.status not in (extensions.STATUS_READY, extensions.STATUS_BEGIN):
                # libpq leaves connect_timeout to whoever does the waiting.
                limit = min(seconds, float(CONNECT_DEFAULTS["connect_timeout"]))
            with selectors.DefaultSelector() as selector:
                selector.register(connection.fileno(), _AWAITED[state])
                if not selector.select(limit):
                    raise psycopg2.OperationalError(f"no answer within {limit:g} s")

    before = extensions.get_wait_callback()
    extensions.set_wait_callback(wait)
    try:
        yield
    finally:
        extensions.set_wait_callback(before)

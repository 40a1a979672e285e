"""The PostgreSQL that all contenders share, and the throwaway databases made in it."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2
from sqlalchemy import make_url

from benchmarks.contenders import Contender
from benchmarks.errors import BenchmarkError
from motir.embedded import EmbeddedServer


class Database:
    """A URL, and the harness's own autocommit connection to it."""

    def __init__(self, url: str) -> None:
        self.url = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
        self._connection = psycopg2.connect(self.url)
        self._connection.autocommit = True

    def execute(self, statement: str, *parameters: object) -> Any:
        """The first column of the first row, if there is one."""
        with self._connection.cursor() as cursor:
            cursor.execute(statement, parameters or None)
            row = cursor.fetchone() if cursor.description else None
        return row[0] if row else None

    def close(self) -> None:
        self._connection.close()


class Server(Database):
    @contextmanager
    def database(self, contender: Contender) -> Iterator[Database]:
        """A new database with the contender's tables, dropped afterwards."""
        name = f"motir_benchmark_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        try:
            self.execute(f"ALTER DATABASE {name} SET synchronous_commit = on")
            url = make_url(self.url).set(database=name).render_as_string(hide_password=False)
            with closing(Database(url)) as database:
                contender.install(database.url)
                if table := database.execute("SELECT relname FROM pg_class WHERE relpersistence = 'u'"):
                    raise BenchmarkError(f"Table {table} is unlogged. Install it as a logged table.")
                yield database
        finally:
            # This also forces a checkpoint, so no contender pays for the writes of the one before.
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @property
    def counts_statements(self) -> bool:
        return bool(self.execute("SELECT true FROM pg_settings WHERE name = 'pg_stat_statements.track'"))


@contextmanager
def open_server(url: str | None) -> Iterator[Server]:
    """The server at that URL, or a private one."""
    if url is None:
        with _private_url() as private, open_server(private) as server:
            yield server
        return
    with closing(Server(url)) as server:
        if server.execute("SHOW fsync") != "on":
            raise BenchmarkError("The server runs with fsync off, so commits cost nothing. Turn it on.")
        yield server


@contextmanager
def _private_url() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="motir-benchmark-") as directory:
        embedded = EmbeddedServer(Path(directory))
        try:
            with embedded, closing(Database(embedded.url)) as database:
                if database.execute(
                    "SELECT 1 FROM pg_available_extensions WHERE name = 'pg_stat_statements'"
                ):
                    database.execute("ALTER SYSTEM SET shared_preload_libraries = 'pg_stat_statements'")
                    # Its settings exist only once it is preloaded.
                    embedded.stop()
                    with closing(Database(embedded.start())) as restarted:
                        # The idle scenario turns counting on, for its own database.
                        restarted.execute("ALTER SYSTEM SET pg_stat_statements.track = 'none'")
                        restarted.execute("SELECT pg_reload_conf()")
                yield embedded.url
        finally:
            embedded.destroy()

"""Databases that last for one test."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import text

from motir.models import SCHEMA
from motir.repository.database import Database


@contextmanager
def scratch_database(server_url: str) -> Iterator[str]:
    """The URL of a new, empty database on that server. It is dropped on exit, and no other is touched."""
    name = f"motir_test_{secrets.token_hex(8)}"
    with closing(Database(server_url, SCHEMA)) as server:

        def execute(statement: str) -> None:
            with server.explaining(), server.connect() as connection:
                connection.execute(text(statement))

        execute(f"CREATE DATABASE {name} TEMPLATE template0")
        try:
            # A dbname among the URL's parameters would win over its path.
            url = server.url.set(database=name).difference_update_query(["dbname", "database"])
            yield url.render_as_string(hide_password=False)
        finally:
            execute(f"DROP DATABASE {name} WITH (FORCE)")

"""Fixtures that give tests a real PostgreSQL."""

import os
import secrets
from contextlib import closing, contextmanager

import psycopg2
import pytest
from sqlalchemy import make_url

from tests.support.server import running_server


@pytest.fixture(scope="session")
def server_url():
    """The server named by MOTIR_TEST_DATABASE_URL, else one for this pytest process."""
    if url := os.environ.get("MOTIR_TEST_DATABASE_URL"):
        yield url
    else:
        with running_server() as server:
            yield server.url


@pytest.fixture
def database_url(server_url):
    """An empty database for this test alone."""
    with fresh_database(server_url) as url:
        yield url


@pytest.fixture
def own_server():
    """A running `LoopbackServer` for this test alone, to stop and start at will."""
    with running_server() as server:
        yield server


@contextmanager
def fresh_database(server_url):
    name = f"motir_test_{secrets.token_hex(8)}"
    execute(server_url, f"CREATE DATABASE {name} TEMPLATE template0")
    try:
        yield make_url(server_url).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(server_url, f"DROP DATABASE {name} WITH (FORCE)")


def execute(url, statement, parameters=None):
    """Run one statement on a connection of its own, and return its rows, if it has any."""
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None

"""The floor for an enqueue: one autocommit psycopg2 INSERT into a table with only a primary key."""

from collections.abc import Iterable
from contextlib import closing

import psycopg2

from benchmarks.database import Database
from benchmarks.workload import Workload


def install(url: str) -> None:
    with closing(Database(url)) as database:
        database.execute("CREATE TABLE job (id bigserial PRIMARY KEY, name text, payload jsonb)")


def enqueue(url: str, workload: Workload, calls: Iterable[int]) -> None:
    """One row a call."""
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        for _ in calls:
            cursor.execute("INSERT INTO job (name, payload) VALUES (%s, %s)", ("noop", "{}"))

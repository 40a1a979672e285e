"""The floor for latency: a bare INSERT with NOTIFY, and one psycopg2 loop that listens, claims and calls."""

import os
import select
import sys
from collections.abc import Iterable
from contextlib import closing

import psycopg2

from benchmarks.database import Database
from benchmarks.starts import record_start
from benchmarks.workload import Workload

ADD = "INSERT INTO job DEFAULT VALUES RETURNING pg_notify('job', '')"
CLAIM = (
    "UPDATE job SET claimed = true "
    "WHERE id = (SELECT id FROM job WHERE NOT claimed ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)"
)


def install(url: str) -> None:
    with closing(Database(url)) as database:
        database.execute("CREATE TABLE job (id bigserial PRIMARY KEY, claimed boolean DEFAULT false)")
        database.execute("CREATE INDEX ON job (id) WHERE NOT claimed")


def command(workload: Workload) -> list[str]:
    return [sys.executable, "-c", f"from {__name__} import work; work()"]


def prepare(url: str, workload: Workload) -> None:
    enqueue(url, workload, [1])


def enqueue(url: str, workload: Workload, calls: Iterable[int]) -> None:
    """One row a call."""
    with closing(Database(url)) as database:
        database.execute(f"PREPARE add AS {ADD}")
        for _ in calls:
            database.execute("EXECUTE add")


def work() -> None:
    connection = psycopg2.connect(os.environ["DATABASE_URL"])
    connection.autocommit = True
    cursor = connection.cursor()
    cursor.execute(f"LISTEN job; PREPARE claim AS {CLAIM}")
    while True:
        connection.notifies.clear()
        cursor.execute("EXECUTE claim")
        if cursor.rowcount:
            record_start()
        elif not connection.notifies:
            select.select([connection], [], [])
            connection.poll()

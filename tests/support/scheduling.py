"""Declaring schedules, ticking at chosen instants, and watching what the database is asked."""

from contextlib import closing, contextmanager
from datetime import UTC

import psycopg2
from sqlalchemy import Engine, event

from tests.support.apps import at, rows
from tests.support.databases import execute


def declare(app, cron, id="report", catch_up="all", **options):
    return app.job(id, cron=cron, catch_up=catch_up, **options)(lambda: None)


def started(app):
    scheduler = app.scheduler()
    scheduler.start()
    return scheduler


def tick_at(scheduler, clock, text):
    clock.set(at(text))
    return scheduler.tick()


def fires(app, **equal):
    """The queue's fires in order of insertion, as "2027-03-01 07:00"."""
    return [f"{row.scheduled_for.astimezone(UTC):%Y-%m-%d %H:%M}" for row in rows(app, **equal)]


def dropped(app, id="report"):
    """A schedule's dropped ranges, oldest first."""
    return [(drop.first, drop.last, drop.reason) for drop in reversed(app.schedules.dropped(id))]


def blocked(url):
    """How many connections to the database are waiting for a lock."""
    activity = "SELECT wait_event_type FROM pg_stat_activity WHERE datname = current_database()"
    return execute(url, activity).count(("Lock",))


@contextmanager
def statements():
    """Collects the SQL that any engine sends inside the block."""
    sent = []

    def note(connection, cursor, statement, *rest):
        sent.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield sent
    finally:
        event.remove(Engine, "before_cursor_execute", note)


@contextmanager
def notifications(url):
    """Collects the notifications on motir's channel that were committed inside the block."""
    received = []
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute("LISTEN motir")
        yield received
        cursor.execute("SELECT")  # the server delivers what is pending before it answers
        received.extend(connection.notifies)

"""Whatever happens to the second connection, each job runs once and the loop carries on."""

import threading
from contextlib import contextmanager

import psycopg2
import pytest
from sqlalchemy import Engine, create_engine, event

import motir
from motir.repository.urls import psycopg2_url
from motir.worker import loop, sideline
from tests.support.apps import rows
from tests.support.waiting import eventually
from tests.worker.observing import count, wait_for_all, wait_for_renewals


@pytest.fixture(autouse=True)
def every_batch_is_large(monkeypatch):
    monkeypatch.setattr(loop, "_WORTH_A_SIDELINE", 1)


@contextmanager
def before_statements(thread, act):
    def listener(connection, cursor, statement, *_):
        if threading.current_thread().name == thread:
            act(statement)

    event.listen(Engine, "before_cursor_execute", listener)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", listener)


@pytest.fixture
def run():
    """Runs a worker, with a function that feeds it until a condition holds. Then checks the books."""

    @contextmanager
    def running(app, **options):
        job, observed = app.job("a")(lambda: None), []
        worker = app.worker(**options)
        worker.observers.append(lambda batch: observed.extend(c.id for c, o, _ in batch if o.started))
        with worker:
            yield lambda condition: eventually(lambda: job.enqueue_many([{}] * 20) and condition())
            wait_for_all(app)
        assert sorted(observed) == [row.id for row in rows(app)]
        assert count(app, state="succeeded", attempts=1) == len(rows(app, motir.JobRun)) == len(observed)

    return running


def test_it_settles_batches_and_is_closed_when_the_load_has_passed(app, run, monkeypatch):
    monkeypatch.setattr(sideline, "_IDLE", 0.2)
    used = []
    with before_statements("motir-sideline", used.append), run(app, lease=1) as feed_until:
        feed_until(lambda: len(used) > 2)
        pool = app.database._autocommit.pool
        eventually(lambda: pool.checkedout() <= 3)  # the loop's, the listener's and this test's


def test_a_batch_that_fails_there_is_left_for_the_main_connection(app, run, caplog):
    failures = []

    def fail(statement):
        failures.append(statement)
        raise psycopg2.OperationalError("server closed the connection unexpectedly")

    with before_statements("motir-sideline", fail), run(app) as feed_until:
        feed_until(lambda: failures)
    assert len(failures) == 1
    assert not caplog.text


def test_a_pool_with_no_room_for_it_holds_up_nothing(app, make_app, database_url):
    engine = create_engine(psycopg2_url(database_url), pool_size=2, max_overflow=0, pool_timeout=600)
    tight = make_app(engine)
    tight.job("a")(lambda: None)
    app.job("a")(lambda: None).enqueue_many([{}] * 500)
    with tight.worker():
        eventually(lambda: count(app, state="succeeded") == 500)
    eventually(lambda: not engine.pool.checkedout())
    engine.dispose()


def test_leases_are_renewed_while_it_hangs(app, run):
    hangs, release = threading.Event(), threading.Event()
    with (
        before_statements("motir-sideline", lambda _: (hangs.set(), release.wait(60))),
        run(app, lease=1) as feed_until,
    ):
        try:
            feed_until(hangs.is_set)
            wait_for_renewals(app, 0.5)
        finally:
            release.set()


def test_what_it_wrote_is_reported_though_the_claim_beside_it_failed(app, run, monkeypatch, caplog):
    claim, failed = loop.Loop._claim, []

    def fail_once_beside_it(self, repository):
        if self._sideline.batch and not failed:
            failed.append(True)
            raise motir.DatabaseUnavailable("gone")
        claim(self, repository)

    monkeypatch.setattr(loop.Loop, "_claim", fail_once_beside_it)
    with run(app) as feed_until:
        feed_until(lambda: failed)
    assert "Ignored the outcomes" not in caplog.text

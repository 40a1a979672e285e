"""motir's own connections: the one kept in hand, and the statements prepared on them."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from sqlalchemy import Engine, create_engine, event

import motir
from motir.repository import database
from motir.repository.urls import psycopg2_url
from tests.support.apps import rows
from tests.support.databases import execute
from tests.support.scheduling import statements
from tests.worker.proxy import pgbouncer


@pytest.fixture
def never_idle(monkeypatch):
    monkeypatch.setattr(database, "_PING_AFTER", 600)


def ask(app, sql):
    with app.database.repository() as repository:
        return repository.connection().exec_driver_sql(sql).scalar()


def claim(repository, queues=("default",), ahead=0):
    return repository.claiming.claim(worker_id=1, token=1, job_ids=["a"], queues=queues, free=1, ahead=ahead)


def enqueue_and_claim(app):
    """The kinds of statement that it took."""
    job = app.job("a")(lambda text: None)
    with statements() as sent:
        queued = job.enqueue("100% 'of' $1 \\")
        with app.database.repository() as repository:
            assert [claimed.id for claimed in claim(repository)] == [queued.id]
    assert app.jobs.get(queued).payload == {"text": "100% 'of' $1 \\"}
    return [statement.split()[0] for statement in sent]


def fill_the_pool(app, job):
    with ExitStack() as stack:
        for _ in range(7):
            repository = stack.enter_context(app.database.repository())
            repository.enqueueing.add({"job_id": "b", "priority": 0, "max_attempts": 1}, ["{}"], notify=False)
    job.enqueue()


def test_a_direct_connection_prepares_each_statement_once_and_keeps_no_setting(app, never_idle):
    assert enqueue_and_claim(app).count("PREPARE") == 2
    with app.database.repository() as repository:
        assert claim(repository) == []
    assert ask(app, "SELECT count(*) FROM pg_prepared_statements") == 2
    assert (ask(app, "SHOW enable_seqscan"), ask(app, "SHOW plan_cache_mode")) == ("on", "auto")


def test_nothing_is_prepared_through_a_pooler(make_app, database_url):
    with pgbouncer(database_url) as url:
        assert "PREPARE" not in enqueue_and_claim(make_app(url))


def test_nothing_is_prepared_on_the_applications_engine(make_app, database_url):
    engine = create_engine(psycopg2_url(database_url))
    assert "PREPARE" not in enqueue_and_claim(make_app(engine))
    engine.dispose()


def test_a_listener_on_every_engine_gets_a_context_to_write_on(app):
    """Error trackers and query timers do this."""

    def note(connection, cursor, statement, parameters, context, many):
        context.noted = True

    event.listen(Engine, "before_cursor_execute", note)
    try:
        enqueue_and_claim(app)
    finally:
        event.remove(Engine, "before_cursor_execute", note)


@pytest.mark.slow
def test_a_plan_made_for_an_empty_table_reads_by_index_once_it_is_full(app, database_url):
    execute(database_url, "ALTER TABLE motir.job_queue SET (autovacuum_enabled = off)")
    execute(database_url, "VACUUM ANALYZE motir.job_queue")
    forms = [(queues, ahead) for queues in (["default"], ["default", "other"]) for ahead in (0, 2)]
    touched = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE starts_with(relname, 'job_queue')
    """
    fill = """
        INSERT INTO motir.job_queue (job_id, stage, queue)
        SELECT 'a', 'ready', (ARRAY['default', 'other'])[n % 2 + 1] FROM generate_series(1, 100000) n
    """
    with app.database.repository() as repository:
        run = repository.connection().exec_driver_sql
        for queues, ahead in forms * 7:
            assert claim(repository, queues, ahead) == []
        execute(database_url, fill)
        for queues, ahead in forms:
            run("BEGIN")  # a transaction's counters are not reset while it lasts
            before = run(touched).scalar()
            assert len(claim(repository, queues, ahead)) == 1 + ahead
            assert 0 < run(touched).scalar() - before < 40
            run("COMMIT")
        assert run("SELECT count(*) FROM pg_prepared_statements").scalar() == len(forms)


def test_tables_that_vanish_under_a_prepared_statement_are_named_and_may_return(app, database_url):
    job = app.job("a")(lambda: None)
    job.enqueue()
    execute(database_url, "DROP SCHEMA motir CASCADE")
    with pytest.raises(motir.MotirError, match="Run: motir migrate"):
        job.enqueue()
    app.migrate()
    assert job.enqueue() == motir.Enqueued(1)


def test_one_error_discards_every_connection_to_a_server_that_went_away(app, database_url, never_idle):
    job = app.job("a")(lambda: None)
    fill_the_pool(app, job)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    execute(database_url, f"SELECT pg_terminate_backend(pid, 5000) {others}")
    with pytest.raises(motir.DatabaseUnavailable):
        job.enqueue()
    assert isinstance(job.enqueue(), motir.Enqueued)


def test_one_error_discards_every_connection_to_a_standby(app, never_idle):
    job = app.job("a")(lambda: None)
    fill_the_pool(app, job)
    with ExitStack() as stack:
        for _ in range(6):
            connection = stack.enter_context(app.database.repository()).connection()
            connection.exec_driver_sql("SET default_transaction_read_only = on")
    with pytest.raises(motir.DatabaseUnavailable, match="read-only"):
        job.enqueue()
    assert isinstance(job.enqueue(), motir.Enqueued)


def test_an_idle_connection_that_was_dropped_costs_no_error(app, database_url, monkeypatch):
    job = app.job("a")(lambda: None)
    job.enqueue()
    execute(database_url, "SELECT pg_terminate_backend(%s, 5000)", [ask(app, "SELECT pg_backend_pid()")])
    monkeypatch.setattr(database, "_PING_AFTER", 0)
    assert isinstance(job.enqueue(), motir.Enqueued)


def test_threads_never_share_the_connection_in_hand(app):
    job = app.job("a")(lambda n: None)
    with ThreadPoolExecutor(12) as threads:
        ids = [queued.id for queued in threads.map(job.enqueue, range(600))]
    assert {row.id: row.payload["n"] for row in rows(app)} == dict(zip(ids, range(600), strict=True))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_close_the_connection_in_its_parents_hand(app, never_idle):
    job = app.job("a")(lambda: None)
    fill_the_pool(app, job)
    backend = ask(app, "SELECT pg_backend_pid()")
    if not (pid := os.fork()):
        try:
            job.enqueue()
            gc.collect()
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    assert ask(app, "SELECT pg_backend_pid()") == backend
    assert len(rows(app, job_id="a")) == 2

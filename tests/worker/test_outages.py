import itertools
import logging
import threading

import pytest

import motir
from motir.worker import listener, loop
from tests.support.apps import rows
from tests.support.databases import execute
from tests.support.waiting import eventually
from tests.worker import jobs
from tests.worker.observing import count, ended, let_lapse, wait_for_all, wait_for_renewals
from tests.worker.proxy import Proxy, pgbouncer

BEAT = {"job": "quick", "cron": "* * * * * *", "catch_up": "all"}


def listeners(url):
    mine = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^LISTEN'"
    return {pid for (pid,) in execute(url, mine)}


def assert_no_fire_is_missing(app):
    fires = sorted(row.scheduled_for for row in rows(app, schedule_id="beat"))
    assert {(later - fire).total_seconds() for fire, later in itertools.pairwise(fires)} == {1}


@pytest.mark.slow
def test_an_outage_longer_than_the_lease_reruns_nothing(own_server, start_worker, traces):
    app = jobs.app
    with app.override(url=own_server.url):
        app.migrate()
        held = [jobs.gated.enqueue("ends"), jobs.gated.enqueue("lasts")]
        app.schedules.put("beat", **BEAT)
        workers = [start_worker(url=own_server.url, lease=3) for _ in range(2)]
        traces.wait("ends"), traces.wait("lasts")
        wait_for_renewals(app, 3)
        own_server.stop()
        traces.open("ends")
        let_lapse(3)
        own_server.start()
        back_at = execute(own_server.url, "SELECT now()")[0][0]
        wait_for_renewals(app, 1)
        traces.open("lasts")
        assert [ended(app, job) for job in held] == [("succeeded", 1, ["succeeded"])] * 2
        assert rows(app, schedule_id="beat")[-1].scheduled_for > back_at
        assert_no_fire_is_missing(app)
        assert {run.status for run in rows(app, motir.JobRun)} == {"succeeded"}
    assert len(traces.pids("ends")) == len(traces.pids("lasts")) == 1
    for worker in workers:
        assert worker.poll() is None
        assert worker.output.count("Database trouble") == worker.output.count("The database is back") == 1
        assert own_server.password not in worker.output


def test_a_notify_starts_a_job_without_a_poll(app, database_url, monkeypatch):
    monkeypatch.setattr(loop, "_QUICKEST_POLL", 600)
    job = app.job("a")(lambda: None)
    with app.worker(poll_interval=600, lease=600):
        eventually(lambda: listeners(database_url))
        for _ in range(3):
            assert ended(app, job.enqueue())[0] == "succeeded"


def test_jobs_start_while_the_listener_is_silent_and_it_comes_back(app, database_url, monkeypatch, caplog):
    monkeypatch.setattr(listener, "PROBE_EVERY", 0.5)
    monkeypatch.setattr(listener, "_PROBE_PATIENCE", 1.0)
    caplog.set_level(logging.INFO, "motir")
    job = app.job("a")(lambda: None)
    with Proxy(database_url) as proxy, app.worker(listen_url=proxy.url):
        eventually(lambda: listeners(database_url))
        proxy.frozen = True
        assert ended(app, job.enqueue())[0] == "succeeded"
        eventually(lambda: "Cannot LISTEN" in caplog.text)
        proxy.frozen = False
        eventually(lambda: "Listening again" in caplog.text)


@pytest.mark.slow
def test_a_frozen_proxy_does_not_hold_up_the_exit(shared_app, database_url, start_worker, traces):
    jobs.gated.enqueue()
    with Proxy(database_url) as proxy:
        worker = start_worker(url=proxy.url, listen_url=database_url, lease=600, drain_timeout=1)
        traces.wait("gate")
        proxy.frozen = True
        assert proxy.swallowed.wait(20)
        worker.terminate()
        assert worker.wait(15) == 0
    assert "The database does not answer" in worker.output


def test_connections_that_go_silent_are_replaced(app, make_app, database_url, monkeypatch):
    monkeypatch.setattr(loop, "_LEAST_PATIENCE", 1.0)
    job = app.job("a")(lambda: None)
    with Proxy(database_url) as proxy:
        behind = make_app(proxy.url)
        behind.job("a")(lambda: None)
        with behind.worker(lease=3):
            with behind.database.connect(), behind.database.connect():
                pass  # they stay in the application's pool
            proxy.silence()
            assert ended(app, job.enqueue()) == ("succeeded", 1, ["succeeded"])


@pytest.mark.slow
def test_a_server_that_turns_read_only_is_left_until_one_takes_writes(own_server, make_app, caplog):
    app, started, release = make_app(own_server.url), threading.Event(), threading.Event()
    job = app.job("a")(lambda: (started.set(), release.wait(30)))
    queued = job.enqueue()

    def backends():
        others = "SELECT pid FROM pg_stat_activity WHERE query ~ 'worker_lease' AND pid <> pg_backend_pid()"
        return {pid for (pid,) in execute(own_server.url, others)}

    def set_read_only(value):
        execute(own_server.url, f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        execute(own_server.url, "SELECT pg_reload_conf()")

    with app.worker(lease=3):
        assert started.wait(20)
        before = eventually(backends)
        set_read_only("on")
        eventually(lambda: "read-only transaction" in caplog.text)
        release.set()
        eventually(lambda: not before & backends())
        set_read_only("off")
        assert ended(app, queued) == ("succeeded", 1, ["succeeded"])


def test_a_duty_that_keeps_failing_is_one_trouble(app, database_url, caplog):
    job = app.job("a")(lambda: None)
    refuse = """
        CREATE SEQUENCE tries;
        ALTER TABLE motir.job_run ADD CONSTRAINT refuse CHECK (nextval('tries') > 4)
    """
    execute(database_url, refuse)
    with app.worker():
        assert ended(app, job.enqueue()) == ("succeeded", 1, ["succeeded"])
    assert caplog.text.count("Database trouble") == 1


@pytest.mark.slow
def test_everything_works_through_pgbouncer_in_transaction_mode(database_url, start_worker, traces):
    app = jobs.app
    with pgbouncer(database_url) as url, app.override(url=url):
        app.migrate()
        app.schedules.put("beat", **BEAT)
        polls = start_worker(url=url).wait_for("behind a pooler")
        assert not listeners(database_url)
        listens = start_worker(url=url, listen_url=database_url)
        eventually(lambda: listeners(database_url))
        jobs.quick.enqueue_many([{}] * 500)
        with app.session() as session, session.begin():
            cancelled = jobs.gated.using(session=session).enqueue()
        eventually(lambda: count(app, schedule_id="beat") >= 3)
        app.schedules.pause("beat")
        traces.wait("gate")
        app.jobs.cancel(cancelled)
        assert ended(app, cancelled) == ("cancelled", 1, ["cancelled"])
        wait_for_all(app)
        assert count(app, state="succeeded", attempts=1) == count(app) - 1
        assert_no_fire_is_missing(app)
        for worker in (polls, listens):
            worker.terminate()
            assert worker.wait(15) == 0
            assert "Database trouble" not in worker.output

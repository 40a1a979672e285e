import os
import re
import shlex
import socket
import subprocess
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import psycopg2
import pytest
from sqlalchemy import make_url

from motir.testing import FakeClock
from tests.cli.terminal import with_setting
from tests.support.apps import MOTIR, rows
from tests.support.history import add_jobs, end, tick
from tests.support.waiting import eventually


@pytest.fixture
def past(make_app):
    """An hourly schedule that was deployed five hours ago, by a process that has gone."""
    clock = FakeClock(datetime.now(UTC).replace(minute=30) - timedelta(hours=5))
    app = make_app(clock=clock)
    app.job("report", cron="0 * * * *", catch_up="latest", queue="reports")(lambda: None)
    tick(app)
    return app


@contextmanager
def working(app, cli, **options):
    worker = app.worker(**options)
    worker.start()
    try:
        eventually(lambda: any(one["slots"] for one in cli("workers", "--json").json))
        yield
    finally:
        worker.stop()


def suggested(cli, label):
    return shlex.split(re.search(rf"{label}: +motir (.*)", cli("status").out)[1])


def test_status_leads_from_a_failing_schedule_to_its_rerun(past, cli):
    past.clock.set(datetime.now(UTC))
    tick(past)
    end(
        past,
        "report",
        "dead",
        'OSError: disk full\n\nTraceback:\n  File "r.py", line 1\n    f()\nOSError: disk full\ndetail',
    )
    status = cli("status")
    assert "failing report" in status.text and "OSError: disk full" in status.text
    assert max(map(len, status.out.splitlines())) <= 80
    assert "OSError: disk full" in cli("schedules", "show", "report").out
    assert [one["id"] for one in cli("schedules", "list", "--problems", "--json").json] == ["report"]
    assert cli("health").code == 1

    rerun = cli(*suggested(cli, "Rerun"))
    assert rerun.code == 0 and "cannot start yet. No worker is alive" in rerun.err
    end(past, "report", "succeeded")
    healthy = cli("health", "--json")
    assert (healthy.code, healthy.json["ok"]) == (0, True)


def test_status_tells_the_causes_of_lateness_apart(past, make_app, cli):
    assert "overdue report" in cli("status").text and "No worker is alive" in cli("status").text

    other = make_app()
    other.job("other")(lambda: None)
    with working(other, cli):
        assert "No live worker declares job 'report'" in cli("status").text
        assert "1 alive, 0 of 10 slots busy" in cli("workers").out

    other.job("report", queue="reports")(lambda: None)
    with working(other, cli, queues=["default"]):
        assert "serves queue 'reports'" in cli("status").text
    with working(other, cli):
        assert "No live worker's code declares this schedule" in cli("status").text

    cli("queues", "pause", "reports")
    assert "Queue 'reports' is paused" in cli("status").text
    assert "motir queues resume reports" in cli("schedules", "run", "report").err
    cli(*suggested(cli, "Resume"))
    assert past.queues.paused() == []


def test_status_names_a_fire_that_hangs(past, cli):
    past.clock.advance(3600)
    tick(past)
    end(past, "report", "running")
    assert f"Job {rows(past)[-1].id} has been running for" in cli("status").text


def test_a_backlog_that_nobody_claims_is_not_ok(app, cli):
    add_jobs(app, 2, run_at=datetime.now(UTC) - timedelta(hours=1))
    health = cli("health")
    assert health.code == 1 and "unclaimed work 2 due in queue 'default'" in health.text
    assert len(cli(*suggested(cli, "See"), "--json").json) == 2


def test_queues_list_and_refuse_a_mistyped_name(app, cli):
    add_jobs(app, 3, queue="mail")
    assert [(queue["name"], queue["due"]) for queue in cli("queues", "--json").json] == [("mail", 3)]
    cli("queues", "pause", "mial").refused("Did you mean 'mail'")
    cli("queues", "--schema", "other", "pause", "mail").refused("--schema")
    cli("queues", "pause", "later", "--new")
    assert app.queues.paused() == ["later"]
    assert "later paused" in cli("queues").text


def test_url_and_schema_choose_the_tables(make_app, offline, database_url):
    add_jobs(make_app(schema="Tenant-B"), 1, state="dead")
    shown = offline("jobs", "show", 1, "--url", database_url, "--schema", "Tenant-B")
    assert "motir jobs retry 1 --schema Tenant-B" in shown.out
    offline("status", "--url", database_url).refused("motir migrate")
    offline("health", "--url", database_url).refused("motir migrate", code=2)


def test_a_refused_login_shows_no_password(offline, database_url):
    url = make_url(database_url).set(username="nobody", password="hunter2").render_as_string(False)
    refused = offline("health", "--url", url, "--json")
    refused.refused("Cannot tell", code=2)
    assert refused.json["ok"] is None and "hunter2" not in refused.out + refused.err


def test_a_server_that_never_answers_is_given_up(offline):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://user@127.0.0.1:{silent.getsockname()[1]}/db"
        offline("health", "--url", url, "--timeout", 0.2).refused("no answer within 0.2 s", code=2)


def test_a_query_that_hangs_or_is_cancelled_is_one_message(app, cli, database_url):
    with closing(psycopg2.connect(database_url)) as other:
        other.cursor().execute("LOCK motir.job_queue")
        cli("health", "--timeout", 0.5).refused("no answer within 0.5 s", code=2)
        cli("jobs", "list", "--url", with_setting(database_url, "lock_timeout=50")).refused("lock timeout")


def test_a_closed_pipe_does_not_change_the_verdict(app, database_url):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*MOTIR, "health", "--url", database_url], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")

import json
import re
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta

import httpx
import pytest
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

import motir
from motir.monitoring import is_live, serve
from motir.monitoring.metrics import Metrics
from tests.support.apps import rows
from tests.support.waiting import eventually


def get(address, path):
    return httpx.get(address + path, trust_env=False, timeout=30)


def parsed(text):
    """Each sample's value, by its name and its labels' values in order of label."""
    families = text_string_to_metric_families(text)
    return {(s.name, *(v for _, v in sorted(s.labels.items()))): s.value for f in families for s in f.samples}


@contextmanager
def measured(app):
    worker = app.worker(poll_interval=0.05)
    metrics = Metrics(app, worker)
    with worker:
        yield metrics


def test_runs_are_counted_by_status_and_fires_by_their_lag(make_app, clock):
    app = make_app(clock=clock)
    app.job("tick", cron="* * * * *", catch_up="skip")(lambda: None)
    app.job("bad", max_attempts=1)(lambda: 1 / 0).enqueue()
    with measured(app) as metrics:
        eventually(lambda: len(rows(app, motir.JobRun)) == 2)
    samples = parsed(metrics.text())
    assert samples["motir_runs_total", "tick", "succeeded"] == 1
    assert samples["motir_runs_total", "tick", "failed"] == 0
    assert samples["motir_runs_total", "bad", "failed"] == 1
    assert samples["motir_run_duration_seconds_count", "bad"] == 1
    # The clock stands 30 s after the fire.
    assert 20 < samples["motir_fire_lag_seconds_sum", "tick"] <= 30
    assert ("motir_fire_lag_seconds_count", "bad") not in samples
    assert samples["motir_queue_jobs", "default", "dead"] == 1


def test_gauges_show_the_backlog_its_age_and_overdue_schedules(make_app, clock):
    app = make_app(clock=clock)
    job = app.job("mail", queue='say "hi"')(lambda: None)
    job.enqueue_many([{}] * 3)
    job.using(delay=86_400).enqueue()
    app.schedules.put("tenant", job=job, cron="* * * * *", catch_up="skip")
    clock.advance(timedelta(minutes=10))
    samples = parsed(Metrics(app, app.worker()).text())
    assert samples["motir_queue_jobs", 'say "hi"', "due"] == 3
    assert samples["motir_queue_jobs", 'say "hi"', "scheduled"] == 1
    assert samples["motir_queue_oldest_due_seconds", 'say "hi"'] == 600
    assert samples["motir_schedules_overdue",] == 1
    assert samples["motir_jobs_unclaimed",] == 3


def test_no_label_names_a_tenant(app):
    job = app.job("digest")(lambda: None)
    for n in range(20):
        app.schedules.put(f"tenant-{n}", job=job, cron="@yearly", catch_up="skip", workspace_id=f"tenant-{n}")
        app.schedules.run_now(f"tenant-{n}")
    with measured(app) as metrics:
        eventually(lambda: len(rows(app, state="succeeded")) == 20)
    assert parsed(metrics.text())["motir_runs_total", "digest", "succeeded"] == 20
    assert "tenant" not in metrics.text()


def test_without_a_database_the_gauges_are_absent_not_zero(database_url):
    app = motir.App(database_url)
    registry = CollectorRegistry(auto_describe=True)
    registry.register(Metrics(app, app.worker()))
    assert registry.get_sample_value("motir_database_up") == 0
    assert registry.get_sample_value("motir_schedules_overdue") is None
    app.close()


def test_liveness_follows_the_loop(app, monkeypatch):
    monkeypatch.setattr("motir.monitoring.endpoint._LEAST_PATIENCE", 0)
    job, release = app.job("x")(lambda: None), threading.Event()
    worker = app.worker(lease=0.5, poll_interval=0.05)
    worker.observers.append(lambda _: release.wait(30))
    with serve(app, worker, 0) as address:
        assert address.startswith("http://127.0.0.1:")
        assert get(address, "/healthz").status_code == 503
        with worker:
            eventually(lambda: get(address, "/healthz").status_code == 200)
            job.enqueue()
            eventually(lambda: get(address, "/healthz").status_code == 503)
            release.set()
            eventually(lambda: is_live(worker))
        assert get(address, "/healthz").status_code == 503
        assert get(address, "/").status_code == 404


def test_liveness_needs_no_extra(app, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    app.job("x")(lambda: None)
    with app.worker() as worker, serve(app, worker, 0) as address:
        assert get(address, "/healthz").text == "ok\n"
        assert "motir[metrics]" in get(address, "/metrics").text
        assert not worker.observers


@pytest.mark.slow
def test_a_real_worker_serves_metrics_and_logs_nothing_but_json(app, spawn, write_module):
    write_module("MAILTO=ops\n@yearly true\n", "crontab")
    write_module("""
        import logging, motir
        app = motir.App(routing=motir.route_all)
        app.load_crontab("crontab")

        @app.job("bad", cron="* * * * * *", catch_up="skip", max_attempts=1)
        def bad():
            logging.getLogger("mine").warning("two\\nlines")
            raise ValueError('"quoted"')
    """)
    worker = spawn("worker", "jobs.py", "--metrics-port", 0, "--log-format", "json").wait_for("is dead")
    address = re.search(r"http://127\.0\.0\.1:\d+", worker.output)[0]
    assert get(address, "/healthz").status_code == 200
    eventually(lambda: parsed(get(address, "/metrics").text).get(("motir_fire_lag_seconds_count", "bad")))
    worker.terminate()
    assert worker.wait(30) == 0

    entries = [json.loads(line) for line in worker.output.splitlines()]
    assert all({"time", "level", "logger", "message"} <= entry.keys() for entry in entries)

    def logged(**facts):
        return any(facts.items() <= entry.items() for entry in entries)

    assert logged(logger="mine", message="two\nlines")
    assert logged(logger="motir.crontab", level="warning")
    assert logged(schedule_id="bad")
    assert logged(level="error", job_id="bad", attempt=1, status="failed")


@pytest.mark.slow
def test_a_plain_child_loads_no_monitoring_crontab_or_database_code(app, spawn, write_module):
    write_module("""
        import sys, motir
        app = motir.App(routing=motir.route_all)

        @app.job("look", cron="* * * * * *", catch_up="skip")
        def look():
            return list(sys.modules)
    """)
    spawn("worker", "jobs.py")
    modules = eventually(lambda: rows(app, motir.JobRun), 30)[0].result
    assert not {"motir.monitoring", "motir.crontab", "sqlalchemy", "opentelemetry"} & set(modules)

"""Crontab lines as the jobs of an app."""

import pytest

import motir
from motir.crontab import CannotRun, InvalidCrontab
from tests.support.apps import rows
from tests.support.waiting import eventually

TWO_LINES = "# id: first\n* * * * * true\n# id: second\n* * * * * true\n"


@pytest.fixture
def load(write_module):
    def load(app, text, **options):
        app.load_crontab(write_module(text, "crontab"), **options)
        return app

    return load


def fired(app):
    scheduler = app.scheduler()
    scheduler.start()
    return sorted(tick.schedule_id for tick in scheduler.tick().enqueued)


def test_a_line_has_crons_defaults_unless_its_comment_says_otherwise(load):
    options = "# id: own, catch_up: all, overlap: skip, timeout: 2m, max_attempts: 4"
    app = load(motir.App(), f"CRON_TZ=Asia/Tokyo\n@daily true\n{options}\n@daily false\n")
    facts = [
        (rules.timezone, rules.catch_up, rules.overlap, job.timeout, job.defaults.max_attempts)
        for job in app.registry.jobs.values()
        for rules in [job.schedule.rules]
    ]
    assert facts == [("Asia/Tokyo", "skip", "allow", None, 1), ("Asia/Tokyo", "all", "skip", 120, 4)]


@pytest.mark.parametrize(
    ("routing", "listed", "expected"),
    [
        (None, None, ["first", "second"]),
        (None, "second", ["second"]),
        (None, "python", ["python"]),
        (None, "", []),
        (motir.route_all, "first", ["first", "python"]),
        (lambda _: False, None, ["first", "second"]),
    ],
)
def test_lines_follow_the_variable_and_python_jobs_their_app(
    make_app, clock, load, monkeypatch, routing, listed, expected
):
    if listed is not None:
        monkeypatch.setenv("MOTIR_POSTGRES_JOB_IDS", listed)
    app = load(make_app(routing=routing, clock=clock), TWO_LINES)
    app.job("python", cron="* * * * *", catch_up="skip")(lambda: None)
    assert fired(app) == expected


def test_a_crontab_does_not_hide_that_python_schedules_have_no_routing(make_app, load):
    app = load(make_app(routing=None), TWO_LINES)
    app.job("python", cron="* * * * *", catch_up="skip")(lambda: None)
    with pytest.raises(motir.RoutingNotConfigured):
        app.worker().start()


def test_an_id_that_is_taken_is_refused_with_its_line_and_nothing_is_declared(load):
    app = motir.App()
    app.job("second")(lambda: None)
    with pytest.raises(InvalidCrontab, match=r"Line 4 .* 'second'"):
        load(app, TWO_LINES)
    assert list(app.registry.jobs) == ["second"]


def test_only_a_worker_needs_the_users_of_a_system_crontab(app, load):
    load(app, "@daily no-such-user true\n", system=True)
    with pytest.raises(CannotRun, match="line 1: There is no user 'no-such-user'"):
        app.worker()


def test_another_zone_is_refused_only_for_the_same_lines_of_a_live_worker(make_app, clock, load, monkeypatch):
    monkeypatch.setattr("motir.crontab.reading.machine_zone", lambda: "Europe/Berlin")
    with load(make_app(clock=clock), "@yearly true\n").worker():
        monkeypatch.setattr("motir.crontab.reading.machine_zone", lambda: "Asia/Tokyo")
        elsewhere = load(make_app(clock=clock), "@yearly true\n")
        with pytest.raises(motir.InvalidArgument, match=r"Asia/Tokyo, but .* Europe/Berlin"):
            elsewhere.worker().start()
        assert [s.timezone for s in elsewhere.schedules.list()] == ["Europe/Berlin"]
        for text in ("@yearly false\n", "CRON_TZ=Europe/Berlin\n@yearly true\n"):
            with load(make_app(clock=clock), text).worker():
                pass
    with elsewhere.worker():
        assert "Asia/Tokyo" in {s.timezone for s in elsewhere.schedules.list()}


def test_cancel_stops_a_command_of_an_in_process_worker(app, load, tmp_path):
    load(app, f"HOME={tmp_path}\n# id: long\n@yearly touch started; sleep 600\n")
    with app.worker(poll_interval=0.05):
        job = app.schedules.run_now("long")
        eventually((tmp_path / "started").exists)
        app.jobs.cancel(job.id)
        eventually(lambda: rows(app, motir.JobRun, status="cancelled"))

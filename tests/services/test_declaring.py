from datetime import timedelta

import pytest

import motir
from tests.support.apps import at, rows
from tests.support.scheduling import declare, fires, started, tick_at
from tests.support.waiting import eventually


@pytest.fixture
def deploy(make_app, clock):
    """Starts a scheduler of one version of the code."""

    def start(cron, **options):
        app = make_app(clock=clock)
        declare(app, cron, **options)
        return started(app)

    return start


def run_until(clock, end, *schedulers):
    while clock.now() < at(end):
        clock.advance(min(timedelta(minutes=2), at(end) - clock.now()))
        for scheduler in schedulers:
            scheduler.tick()


def test_an_edited_expression_applies_from_the_edit(app, clock, deploy):
    tick_at(deploy("30 13 * * *"), clock, "2027-03-01 13:30")
    clock.set(at("2027-03-01 17:20"))
    edited = deploy("0 16 * * *")

    assert edited.tick() == motir.TickResult()
    tick_at(edited, clock, "2027-03-02 16:00")
    assert fires(app) == ["2027-03-01 13:30", "2027-03-02 16:00"]


def test_a_restart_or_a_changed_policy_leaves_the_cursor_alone(app, clock, deploy):
    tick_at(deploy("0 * * * *"), clock, "2027-03-01 07:00")
    clock.set(at("2027-03-01 09:30"))
    deploy("0 * * * *")
    deploy("0 * * * *", deadline=60).tick()
    assert fires(app) == ["2027-03-01 07:00", "2027-03-01 08:00", "2027-03-01 09:00"]


def test_the_newer_definition_holds_until_its_workers_are_gone(app, clock, deploy):
    old = deploy("10 * * * *")
    new = deploy("20 * * * *")
    run_until(clock, "2027-03-01 07:04", old, new)
    restarted = deploy("10 * * * *")
    run_until(clock, "2027-03-01 07:24", restarted, new)
    assert fires(app) == ["2027-03-01 07:20"]

    run_until(clock, "2027-03-01 08:24", restarted)
    assert fires(app) == ["2027-03-01 07:20", "2027-03-01 08:10"]


def test_an_outage_does_not_bring_the_older_definition_back(app, clock, deploy):
    old = deploy("10 * * * *")
    new = deploy("20 * * * *")
    tick_at(old, clock, "2027-03-01 07:30")
    new.tick()
    assert (fires(app), app.schedules.get("report").cron) == (["2027-03-01 07:20"], "20 * * * *")


def test_a_worker_leaves_alone_a_job_that_only_newer_code_knows(make_app, clock, deploy):
    tick_at(deploy("0 7 * * *"), clock, "2027-03-01 07:00")
    old = make_app(clock=clock)
    old.job("known")(lambda: None).enqueue()
    with old.worker():
        eventually(lambda: rows(old, job_id="known", state="succeeded"))
    assert [(row.state, row.attempts) for row in rows(old, job_id="report")] == [("pending", 0)]


def test_a_schedule_that_no_code_declares_stops_and_goes_overdue(make_app, clock, deploy):
    deploy("0 * * * *")
    app = make_app(clock=clock)
    app.job("report")(lambda: None)
    with pytest.raises(motir.InvalidArgument, match="declared in code"):
        app.schedules.delete("report")

    assert tick_at(started(app), clock, "2027-03-01 08:30") == motir.TickResult()
    assert [entry.status for entry in app.health().entries] == ["overdue"]
    assert app.schedules.delete("report")
    assert app.health().ok


def test_code_cannot_take_the_id_of_another_jobs_schedule(app, deploy):
    app.schedules.put("report", job=app.job("other")(lambda: None), cron="@daily", catch_up="all")
    with pytest.raises(motir.InvalidArgument, match="put at run time for job 'other'"):
        deploy("0 7 * * *")

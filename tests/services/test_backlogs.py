"""A worker's tick is a bounded step, and backlogs take only their share of it."""

import pytest

from motir.services import scheduler as service
from tests.support.apps import at, rows
from tests.support.scheduling import declare, fires, started


@pytest.fixture
def app(make_app, clock, monkeypatch):
    monkeypatch.setattr(service, "_STEP_SCHEDULES", 10)
    monkeypatch.setattr(service, "_PASS_FIRES", 300)
    return make_app(clock=clock)


def put(app, count, catch_up):
    job = app.job("tenant")(lambda: None)
    app.schedules.put_many(
        {"id": f"t{n:02}", "job": job, "cron": "* * * * *", "catch_up": catch_up} for n in range(count)
    )


def test_long_backlogs_hold_up_no_schedule_that_owes_little_and_lose_no_fire(app, clock):
    put(app, 35, "all")
    declare(app, "0 12 * * *", "on-time", "all")
    declare(app, "0 11 * * *", "owes-one", "all")
    declare(app, "30 9-11 * * *", "latest", "latest")
    scheduler = started(app)
    clock.set(at("2027-03-01 12:00"))

    first_pass = [tick.schedule_id for _ in range(4) for tick in scheduler.step(review=False).enqueued]
    assert {"on-time", "owes-one", "latest"} <= set(first_pass)
    assert len(first_pass) == 303 + 3

    while scheduler.behind:
        scheduler.step(review=False)
    assert len(rows(app, job_id="tenant")) == 35 * 303


def test_a_pass_that_an_outage_interrupts_plans_afresh(app, clock):
    put(app, 15, "latest")
    scheduler = started(app)
    scheduler.step(review=False)
    clock.advance(hours=1)
    scheduler.step(review=False)
    assert fires(app, schedule_id="t14") == ["2027-03-01 07:58"]

import pytest

import motir
from motir.testing.factories import JobQueueFactory, JobRunFactory
from tests.support.apps import at, rows
from tests.support.databases import execute
from tests.support.scheduling import declare, started, statements, tick_at
from tests.support.waiting import eventually


@pytest.fixture
def app(make_app, clock):
    return make_app(clock=clock)


def ended(app, fire, state="succeeded"):
    job = JobQueueFactory(app=app, job_id="report", scheduled_for=at(fire), state=state)
    JobRunFactory(app=app, job=job, status="succeeded" if state == "succeeded" else "failed")


def statuses(app, *times):
    return [app.health(at(f"2027-03-01 {time}")).entries[0].status for time in times]


def test_a_schedule_is_not_judged_before_its_second_fire(app):
    declare(app, "0 * * * *")
    started(app)
    assert statuses(app, "06:59", "07:59", "08:00") == ["new", "new", "overdue"]


def test_one_miss_is_forgiven_and_the_second_is_not(app):
    declare(app, "0 * * * *")
    started(app)
    ended(app, "2027-03-01 08:00")
    assert statuses(app, "08:30", "09:59", "10:00") == ["ok", "ok", "overdue"]

    health, eight = app.health(at("2027-03-01 10:00")), at("2027-03-01 08:00")
    [entry] = health.entries
    assert not health.ok
    assert (entry.last_started_at, entry.last_success_at) == (eight, eight)
    assert entry.next_fire_at == at("2027-03-01 11:00")
    assert "2027-03-01 09:00:00 UTC" in entry.reason


def test_a_running_attempt_counts_as_started(app):
    declare(app, "0 * * * *")
    started(app)
    JobQueueFactory(app=app, job_id="report", scheduled_for=at("2027-03-01 07:00"), state="running")
    assert statuses(app, "08:30") == ["ok"]


def test_a_deadline_needs_a_success_for_each_fire(app):
    declare(app, "0 * * * *", deadline=600)
    started(app)
    ended(app, "2027-03-01 07:00")
    assert statuses(app, "08:09", "08:10") == ["ok", "overdue"]
    ended(app, "2027-03-01 08:00")
    assert statuses(app, "08:10") == ["ok"]


def test_a_schedule_is_failing_while_its_latest_ended_fire_is_dead(app):
    declare(app, "0 * * * *")
    started(app)
    ended(app, "2027-03-01 08:00", "dead")
    ended(app, "2027-03-01 07:00")
    assert statuses(app, "08:30") == ["failing"]
    assert not app.health(at("2027-03-01 08:30")).ok
    ended(app, "2027-03-01 09:00")
    assert statuses(app, "09:30") == ["ok"]


def test_a_pause_is_no_outage(app, clock):
    declare(app, "0 * * * *")
    started(app)
    app.schedules.pause("report")
    assert statuses(app, "11:00") == ["paused"]
    clock.set(at("2027-03-01 11:30"))
    app.schedules.resume("report")
    assert statuses(app, "11:30", "12:59", "13:00") == ["ok", "ok", "overdue"]


def test_a_job_that_is_routed_elsewhere_is_judged_only_from_its_return(make_app, clock):
    routed = set()
    app = make_app(clock=clock, routing=routed.__contains__)
    declare(app, "0 * * * *")
    scheduler = started(app)
    tick_at(scheduler, clock, "2027-03-01 11:30")
    assert statuses(app, "11:30") == ["routed_elsewhere"]
    routed.add("report")
    scheduler.tick()
    assert statuses(app, "11:30", "12:59", "13:00") == ["ok", "ok", "overdue"]


def test_a_schedule_that_cannot_be_read_is_overdue_at_once(app, database_url):
    declare(app, "0 * * * *")
    started(app)
    execute(database_url, "UPDATE motir.scheduled_job_definition SET timezone = 'Mars/Olympus'")
    [entry] = app.health().entries
    assert (entry.status, "Mars/Olympus" in entry.reason) == ("overdue", True)


def test_a_backlog_that_no_worker_can_claim_clears_ok_unless_its_queue_is_paused(app, clock):
    JobQueueFactory.create_batch(2, app=app, queue="mail")
    since = clock.now()
    assert app.health().ok
    clock.advance(minutes=6)
    assert app.health() == motir.Health(False, [], [motir.UnclaimedBacklog("mail", "test.job", 2, since)])
    app.queues.pause("mail")
    assert app.health().ok


def test_retention_keeps_what_a_monthly_job_is_judged_on(app, clock):
    declare(app, "0 0 1 * *")
    started(app)
    ended(app, "2027-04-01 00:00")
    ended(app, "2027-05-01 00:00")
    tick_at(started(app), clock, "2027-05-25 00:00")
    with app.worker():
        eventually(lambda: len(rows(app, motir.JobRun)) == 1)

    [entry] = app.health().entries
    assert (entry.status, entry.last_success_at) == ("ok", at("2027-05-01 00:00"))


def test_health_costs_two_statements_however_many_schedules(app):
    job = declare(app, "0 * * * *")
    app.schedules.put_many(
        [{"id": f"t{n}", "job": job, "cron": "@daily", "catch_up": "all"} for n in range(200)]
    )
    with statements() as sent:
        health = app.health()
    assert (len(sent), len(health.entries), health.ok) == (2, 200, True)

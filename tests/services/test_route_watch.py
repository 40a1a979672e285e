import pytest

import motir
from tests.support.apps import at, rows
from tests.support.scheduling import declare, dropped, fires, started, tick_at

VARIABLE = "MOTIR_POSTGRES_JOB_IDS"


@pytest.fixture
def app(make_app, clock):
    app = make_app(clock=clock, routing=None)
    declare(app, "0 * * * *")
    return app


def test_only_listed_jobs_fire_and_the_list_is_read_live(app, clock, monkeypatch):
    declare(app, "0 * * * *", "report.weekly")
    monkeypatch.setenv(VARIABLE, "")
    scheduler = started(app)
    assert tick_at(scheduler, clock, "2027-03-01 07:00:01") == motir.TickResult()

    monkeypatch.setenv(VARIABLE, " report.weekly , other")
    tick_at(scheduler, clock, "2027-03-01 08:00")
    monkeypatch.setenv(VARIABLE, "other")
    tick_at(scheduler, clock, "2027-03-01 09:00")

    assert [(row.job_id, row.scheduled_for) for row in rows(app)] == [
        ("report.weekly", at("2027-03-01 08:00"))
    ]


def test_routing_a_job_here_replays_no_fire_of_the_other_scheduler(app, clock, monkeypatch):
    monkeypatch.setenv(VARIABLE, "")
    tick_at(started(app), clock, "2027-03-01 09:00:05")
    monkeypatch.setenv(VARIABLE, "report")
    clock.advance(5)
    restarted = started(app)

    assert restarted.tick().enqueued == []
    tick_at(restarted, clock, "2027-03-01 10:00")
    assert fires(app) == ["2027-03-01 10:00"]
    assert dropped(app) == [(at("2027-03-01 07:00"), at("2027-03-01 09:00"), "routed_elsewhere")]


def test_a_mixed_fleet_loses_no_fire(make_app, clock):
    apps = [make_app(clock=clock, routing=routing) for routing in (lambda _: False, lambda _: True)]
    for app in apps:
        declare(app, "0 * * * *")
    unrouted, routed = map(started, apps)

    tick_at(unrouted, clock, "2027-03-01 07:00:01")
    tick_at(routed, clock, "2027-03-01 07:00:02")
    assert fires(app) == ["2027-03-01 07:00"]


def test_a_predicate_that_raises_fails_one_job_and_loses_no_fire(make_app, clock):
    flags = {"other": True}
    app = make_app(clock=clock, routing=flags.__getitem__)
    declare(app, "0 * * * *")
    declare(app, "0 * * * *", "other")
    scheduler = started(app)

    result = tick_at(scheduler, clock, "2027-03-01 07:00:01")
    assert [(item.schedule_id, type(item.error)) for item in result.failed] == [("report", KeyError)]
    assert [item.schedule_id for item in result.enqueued] == ["other"]
    flags["report"] = True
    assert [item.schedule_id for item in scheduler.tick().enqueued] == ["report"]


def test_a_predicate_that_raises_for_a_while_in_a_mixed_fleet_loses_no_fire(make_app, clock):
    flags = {"report": True}
    apps = [make_app(clock=clock, routing=routing) for routing in (lambda _: False, flags.__getitem__)]
    for app in apps:
        declare(app, "0 * * * *")
    unrouted, routed = map(started, apps)

    flags.clear()
    tick_at(routed, clock, "2027-03-01 07:00:01")
    tick_at(unrouted, clock, "2027-03-01 07:00:02")
    flags["report"] = True
    tick_at(routed, clock, "2027-03-01 07:00:03")
    assert fires(app) == ["2027-03-01 07:00"]


def test_with_no_routing_chosen_nothing_fires_and_a_worker_refuses(app, clock):
    assert tick_at(started(app), clock, "2027-03-01 08:00").enqueued == []
    assert not app.health().ok
    with pytest.raises(motir.RoutingNotConfigured) as refusal:
        app.worker().start()
    assert "route_all" in str(refusal.value)
    assert VARIABLE in str(refusal.value)


def test_run_time_schedules_follow_their_job_but_a_direct_enqueue_does_not(app, clock, monkeypatch):
    job = app.job("digest")(lambda: None)
    app.schedules.put("tenant", job=job, cron="0 * * * *", catch_up="all")
    monkeypatch.setenv(VARIABLE, "tenant")
    scheduler = started(app)

    assert tick_at(scheduler, clock, "2027-03-01 07:00:01").enqueued == []
    assert isinstance(job.enqueue(), motir.Enqueued)
    monkeypatch.setenv(VARIABLE, "digest")
    assert [tick.schedule_id for tick in tick_at(scheduler, clock, "2027-03-01 08:00").enqueued] == ["tenant"]


def test_an_async_predicate_is_refused_because_its_answer_would_always_be_true():
    async def flag(job_id):
        return False

    with pytest.raises(motir.InvalidArgument, match="routing must be a sync function"):
        motir.App(routing=flag)

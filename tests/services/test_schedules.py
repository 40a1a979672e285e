import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

import motir
from tests.support.apps import at, rows
from tests.support.databases import execute
from tests.support.scheduling import blocked, declare, dropped, fires, started, statements, tick_at
from tests.support.waiting import eventually

HOURLY = {"job": "digest", "cron": "0 * * * *", "catch_up": "all"}


@pytest.fixture
def app(make_app, clock):
    app = make_app(clock=clock)

    @app.job("digest", max_attempts=4)
    def digest(tenant: int = 0):
        return motir.current_run().scheduled_for.isoformat()

    return app


def test_tenants_share_a_job_each_in_its_own_zone(app, clock):
    for tenant, zone in enumerate(("Europe/Berlin", "Europe/London")):
        daily = {**HOURLY, "cron": "0 8 * * *", "timezone": zone}
        app.schedules.put(f"t{tenant}", **daily, kwargs={"tenant": tenant}, workspace_id=tenant)

    tick_at(started(app), clock, "2027-03-01 08:00")

    assert sorted((r.event_name, r.scheduled_for, r.payload, r.workspace_id) for r in rows(app)) == [
        ("scheduled.t0", at("2027-03-01 07:00"), {"tenant": 0}, "0"),
        ("scheduled.t1", at("2027-03-01 08:00"), {"tenant": 1}, "1"),
    ]
    assert [schedule.id for schedule in app.schedules.list(job="digest", limit=1)] == ["t0"]
    assert [schedule.id for schedule in app.schedules.list(after="t0")] == ["t1"]
    assert [schedule.timezone for schedule in app.schedules.list(workspace_id=0)] == ["Europe/Berlin"]


def test_writes_commit_or_roll_back_with_the_caller(app):
    app.schedules.put("kept", **HOURLY)
    before = app.schedules.list()
    with app.session() as session:
        app.schedules.put("new", **HOURLY, session=session)
        app.schedules.pause("new", session=session)
        app.schedules.resume("new", session=session)
        app.schedules.run_now("new", session=session)
        app.schedules.delete("kept", session=session)
        assert [schedule.id for schedule in app.schedules.list(session=session)] == ["new"]
        session.rollback()
    assert (app.schedules.list(), rows(app)) == (before, [])


def test_an_open_transaction_on_one_schedule_holds_up_no_other(app, clock):
    app.schedules.put_many([{"id": id, **HOURLY} for id in "ab"])
    scheduler = started(app)
    with app.session() as session:
        app.schedules.pause("a", session=session)
        assert [tick.schedule_id for tick in tick_at(scheduler, clock, "2027-03-01 07:00").enqueued] == ["b"]
    assert [tick.schedule_id for tick in scheduler.tick().enqueued] == ["a"]


def test_of_two_puts_at_once_the_later_wins(app, database_url):
    with ThreadPoolExecutor() as pool, app.session() as session:
        app.schedules.put("t", **HOURLY, session=session)
        later = pool.submit(app.schedules.put, "t", **{**HOURLY, "cron": "@daily"})
        eventually(lambda: blocked(database_url))
        session.commit()
        later.result(20)
    assert app.schedules.get("t").cron == "@daily"


def test_an_unchanged_put_writes_nothing(app, clock, database_url):
    version = "SELECT xmin::text FROM motir.scheduled_job_definition"
    app.schedules.put("t", **HOURLY, kwargs={"tenant": 1}, jitter=5)
    before = execute(database_url, version)
    clock.advance(hours=3)
    app.schedules.put("t", **HOURLY, kwargs={"tenant": 1}, jitter=5)
    assert execute(database_url, version) == before


def test_an_edit_records_the_fires_that_it_passes_over(app, clock):
    app.schedules.put("t", **HOURLY)
    clock.set(at("2027-03-01 08:40"))
    app.schedules.put("t", **HOURLY, timezone="Asia/Kolkata")
    tick_at(started(app), clock, "2027-03-01 09:30")
    assert fires(app) == ["2027-03-01 09:30"]
    assert dropped(app, "t") == [(at("2027-03-01 07:00"), at("2027-03-01 08:00"), "edited")]


def test_a_deleted_schedule_starts_afresh(app, clock):
    app.schedules.put("t", **HOURLY)
    scheduler = started(app)
    tick_at(scheduler, clock, "2027-03-01 07:00")
    app.schedules.pause("t")
    assert [app.schedules.delete("t"), app.schedules.delete("t"), app.schedules.get("t")] == [
        True,
        False,
        None,
    ]

    clock.set(at("2027-03-01 11:30"))
    app.schedules.put("t", **HOURLY)
    tick_at(scheduler, clock, "2027-03-01 12:00")
    assert fires(app) == ["2027-03-01 07:00", "2027-03-01 12:00"]


def test_a_pause_survives_restarts_and_resuming_replays_nothing(app, clock):
    clock.set(at("2027-03-01 00:55"))
    declare(app, "0 * * * *")
    app.schedules.put("t", **HOURLY)
    for id in ("report", "t"):
        app.schedules.pause(id)
    clock.set(at("2027-03-01 03:10"))
    app.schedules.put("t", **HOURLY, deadline=60)
    scheduler = started(app)
    tick_at(scheduler, clock, "2027-03-01 05:55")
    assert [(s.paused, s.next_fire_at) for s in app.schedules.list()] == [(True, None)] * 2

    for id in ("report", "t"):
        app.schedules.resume(id)
        assert dropped(app, id) == [(at("2027-03-01 01:00"), at("2027-03-01 05:00"), "paused")]
    assert scheduler.tick().enqueued == []
    tick_at(scheduler, clock, "2027-03-01 06:00")
    assert fires(app) == ["2027-03-01 06:00"] * 2


def test_resuming_what_is_not_paused_drops_nothing(app, clock):
    app.schedules.put("t", **HOURLY)
    clock.set(at("2027-03-01 07:30"))
    app.schedules.resume("t")
    started(app).tick()
    assert fires(app) == ["2027-03-01 07:00"]


def test_run_now_uses_up_no_fire_and_shows_the_handler_the_time_of_the_request(app, clock):
    app.schedules.put("t", **HOURLY, timezone="Europe/Berlin")
    before = app.schedules.get("t")
    assert app.schedules.run_now("t") != app.schedules.run_now("t")
    clock.advance(10)
    with app.worker():
        eventually(lambda: len(rows(app, motir.JobRun)) == 2)

    assert [(row.scheduled_for, row.event_name) for row in rows(app)] == [(None, "scheduled.t")] * 2
    assert {run.result for run in rows(app, motir.JobRun)} == {"2027-03-01T07:58:30+01:00"}
    assert app.schedules.get("t") == before


def test_a_backfill_goes_through_the_key_one_step_lower(app, clock):
    app.schedules.put("t", **HOURLY)
    tick_at(started(app), clock, "2027-03-01 07:00")

    results = app.schedules.backfill("t", at("2027-03-01 04:00"), at("2027-03-01 07:00"))

    ticked, five, six = rows(app)
    assert results == [motir.Enqueued(five.id), motir.Enqueued(six.id), motir.AlreadyQueued(ticked.id)]
    assert (five.scheduled_for, five.priority, five.max_attempts) == (at("2027-03-01 05:00"), -1, 4)
    assert app.schedules.get("t").last_scheduled_for == at("2027-03-01 07:00")
    assert app.schedules.backfill("t", at("2027-03-01 04:10"), at("2027-03-01 04:20")) == []


def test_a_caller_without_the_code_can_schedule_a_job_that_workers_know(app, make_app, clock):
    scheduler, caller = started(app), make_app(clock=clock)
    asyncio.run(caller.schedules.put_async("t", **HOURLY, kwargs={"tenant": 7}))
    tick_at(scheduler, clock, "2027-03-01 07:00")
    caller.schedules.run_now("t")
    assert [(row.payload, row.max_attempts) for row in rows(app)] == [({"tenant": 7}, 4)] * 2


def test_put_many_costs_the_same_statements_for_two_as_for_many(app):
    costs = []
    for count in (2, 500):
        with statements() as sent:
            app.schedules.put_many([{"id": f"{count}:{n}", **HOURLY} for n in range(count)])
        costs.append(len(sent))
    assert (costs, len(app.schedules.list())) == ([3, 3], 502)


def test_bad_input_is_refused_by_name_and_stores_nothing(app, make_app):
    declare(app, "0 7 * * *")
    started(app)
    schedules, past = app.schedules, at("2027-02-01 00:00")
    schedules.put("tenant", **{**HOURLY, "cron": "* * * * * *"})
    before = schedules.list()
    refusals = {
        "declared in code": lambda: schedules.put("report", **HOURLY),
        "'report' is declared in code": lambda: make_app().schedules.put("report", **HOURLY),
        "bring it back": lambda: schedules.delete("report"),
        "Did you mean 'digest'": lambda: schedules.put("t", **{**HOURLY, "job": "digets"}),
        "Did you mean 'tenant'": lambda: schedules.pause("tenatn"),
        "tennant": lambda: schedules.put("t", **HOURLY, kwargs={"tennant": 1}),
        "Item 1.*Mars": lambda: schedules.put_many(
            [{"id": "a", **HOURLY}, {"id": "b", **HOURLY, "timezone": "Mars"}]
        ),
        "Item 0.*'zone'": lambda: schedules.put_many([{"id": "a", **HOURLY, "zone": "UTC"}]),
        "listed twice": lambda: schedules.put_many(
            [{"id": "a", **HOURLY}, {"id": "a", **HOURLY, "jitter": 1}]
        ),
        "limit.*-1": lambda: schedules.dropped("tenant", limit=-1),
        "after.*5": lambda: schedules.list(after=5),
        "in the future": lambda: schedules.backfill("report", past, at("2027-04-01 00:00")),
        "Swap them": lambda: schedules.backfill("report", at("2027-02-02 00:00"), past),
        "start": lambda: schedules.backfill("report", datetime.fromisoformat("2027-01-01"), past),
        "100,000 fires": lambda: schedules.backfill("tenant", past, at("2027-02-10 00:00")),
    }
    for message, call in refusals.items():
        with pytest.raises(motir.MotirError, match=message):
            call()
    assert (schedules.list(), rows(app)) == (before, [])

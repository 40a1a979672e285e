import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import text

import motir
from tests.support.apps import at, rows
from tests.support.databases import execute
from tests.support.scheduling import (
    blocked,
    declare,
    dropped,
    fires,
    notifications,
    started,
    statements,
    tick_at,
)
from tests.support.waiting import eventually

SEVEN = at("2027-03-01 07:00")


@pytest.fixture
def app(make_app, clock):
    return make_app(clock=clock)


def test_a_tick_turns_a_fire_into_one_ordinary_row(app, clock):
    declare(app, "0 8 * * *", timezone="Europe/Berlin", max_attempts=5, queue="reports", priority=2)

    result = tick_at(started(app), clock, "2027-03-01 07:00")

    assert result == motir.TickResult(enqueued=[motir.Tick("report", SEVEN)])
    assert result.enqueued[0].tick_id == "cron:report:2027-03-01T07:00:00.000Z"
    [row] = rows(app)
    assert (row.job_id, row.schedule_id, row.event_name) == ("report", "report", "scheduled.report")
    assert (row.event_id, row.workspace_id, row.scheduled_for, row.run_at) == (None, None, SEVEN, SEVEN)
    assert (row.state, row.max_attempts, row.queue, row.priority) == ("pending", 5, "reports", 2)
    [stored] = rows(app, motir.ScheduledJobDefinition)
    assert (stored.last_scheduled_for, stored.next_fire_at) == (SEVEN, at("2027-03-02 07:00"))


def test_a_tick_notifies_once_and_only_if_it_enqueued(app, clock, database_url):
    declare(app, "0 7 * * *", "a")
    declare(app, "0 7 * * *", "b", jitter=30)
    scheduler, counts = started(app), []
    for instant in ("06:59", "07:00", "07:01"):
        with notifications(database_url) as received:
            tick_at(scheduler, clock, f"2027-03-01 {instant}")
        counts.append(len(received))
    assert counts == [0, 1, 0]


def test_a_second_tick_finds_the_fire_already_queued(app, clock, caplog):
    declare(app, "0 7 * * *")
    first, second = started(app), started(app)
    tick_at(first, clock, "2027-03-01 07:00")

    for scheduler in (first, second):
        assert scheduler.tick() == motir.TickResult(already_queued=[motir.Tick("report", SEVEN)])
    assert len(rows(app)) == 1
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_tick_that_races_an_uncommitted_one_finds_the_fire_already_queued(app, clock, database_url):
    declare(app, "0 7 * * *")
    racing = []

    @contextmanager
    def committing_late():
        with app.repositories() as repository:
            yield repository
            if clock.now() == SEVEN:
                racing.append(pool.submit(second.tick))
                eventually(lambda: blocked(database_url))

    first, second = (
        motir.SchedulerService(app.registry, committing_late, clock, motir.route_all),
        started(app),
    )
    first.start()
    with ThreadPoolExecutor() as pool:
        assert tick_at(first, clock, "2027-03-01 07:00").enqueued == [motir.Tick("report", SEVEN)]
        assert racing[0].result(20) == motir.TickResult(already_queued=[motir.Tick("report", SEVEN)])
    assert len(rows(app)) == 1


def test_the_dedupe_key_refuses_a_second_row_and_leaves_the_transaction_usable(app):
    with app.repositories() as repository:
        first, again, other = (
            repository.enqueue_scheduled(job_id=job_id, scheduled_for=SEVEN, max_attempts=3)
            for job_id in ("report", "report", "other")
        )
    assert [first, again, other] == [
        motir.Enqueued(rows(app)[0].id),
        motir.AlreadyQueued(first.id),
        motir.Enqueued(rows(app)[1].id),
    ]


def test_rows_and_cursor_roll_back_together(app, clock):
    declare(app, "0 7 * * *")

    @contextmanager
    def dying():
        with app.repositories() as repository:
            yield repository
            if clock.now() == SEVEN:
                raise ConnectionError

    scheduler = motir.SchedulerService(app.registry, dying, clock, motir.route_all)
    scheduler.start()
    with pytest.raises(ConnectionError):
        tick_at(scheduler, clock, "2027-03-01 07:00")
    assert (rows(app), app.schedules.get("report").last_scheduled_for) == ([], None)
    assert tick_at(scheduler, clock, "2027-03-01 07:01").enqueued == [motir.Tick("report", SEVEN)]


def test_a_fire_whose_row_was_deleted_does_not_fire_again(app, clock, database_url):
    declare(app, "0 7 * * *")
    tick_at(started(app), clock, "2027-03-01 07:00")
    execute(database_url, "DELETE FROM motir.job_queue")
    clock.advance(2)
    assert (started(app).tick().enqueued, rows(app)) == ([], [])


def test_each_policy_takes_its_share_of_an_outage_and_records_the_rest(app, clock):
    for policy in ("all", "latest", "skip"):
        declare(app, "0 * * * *", policy, policy)
    started(app)
    clock.set(at("2027-03-01 09:04"))

    result = started(app).tick()

    assert fires(app, job_id="all") == ["2027-03-01 07:00", "2027-03-01 08:00", "2027-03-01 09:00"]
    assert fires(app, job_id="latest") == ["2027-03-01 09:00"]
    assert fires(app, job_id="skip") == []
    assert dropped(app, "all") == []
    assert dropped(app, "latest") == [(SEVEN, at("2027-03-01 08:00"), "catch_up")]
    assert dropped(app, "skip") == [(SEVEN, at("2027-03-01 09:00"), "catch_up")]
    assert {(item.schedule_id, item.reason) for item in result.skipped} == {
        ("latest", "catch_up"),
        ("skip", "catch_up"),
    }


def test_a_late_tick_enqueues_what_it_owed_and_shifts_nothing(app, clock):
    declare(app, "0 7 * * *", catch_up="skip")
    scheduler = started(app)
    for late in ("2027-03-01 07:00:02", "2027-03-02 07:00:40", "2027-03-03 07:04"):
        tick_at(scheduler, clock, late)
    assert [row.run_at for row in rows(app)] == [SEVEN + timedelta(days=days) for days in range(3)]
    assert app.schedules.get("report").next_fire_at == at("2027-03-04 07:00")


def test_a_long_backlog_goes_in_batches_behind_other_work(app, clock):
    clock.set(at("2027-03-01 06:59"))
    declare(app, "* * * * *", "all", "all")
    declare(app, "* * * * *", "latest", "latest")
    scheduler = started(app)
    scheduler.tick()
    clock.advance(days=14)

    sizes = [len(scheduler.tick().enqueued)]
    assert [(row.scheduled_for, row.priority) for row in rows(app, job_id="latest")[1:]] == [(clock.now(), 0)]
    while scheduler.behind:
        sizes.append(len(scheduler.tick().enqueued))

    backlog = rows(app, job_id="all")[1:]
    assert [row.scheduled_for for row in backlog] == [SEVEN + timedelta(minutes=n) for n in range(20_160)]
    assert {row.priority for row in backlog} == {-1}
    assert max(sizes) <= 1100


def test_a_first_deploy_owes_only_a_fire_that_is_on_time(app, clock):
    clock.set(at("2027-03-17 14:02:30"))
    for policy in ("all", "latest", "skip"):
        declare(app, "0 0 1 * *", policy, policy)
    declare(app, "2 14 * * *", "on-time")
    scheduler = started(app)

    assert scheduler.tick() == motir.TickResult(enqueued=[motir.Tick("on-time", at("2027-03-17 14:02"))])
    app.schedules.pause("on-time")
    result = tick_at(scheduler, clock, "2027-04-01 00:00")
    assert sorted(tick.schedule_id for tick in result.enqueued) == ["all", "latest", "skip"]


def test_fires_that_the_queue_already_holds_give_a_new_schedule_its_cursor(app, clock):
    declare(app, "0 * * * *", "behind")
    declare(app, "0 * * * *", "current")
    with app.repositories() as repository:
        repository.enqueue_scheduled_many([("behind", at("2027-03-01 05:00"), 3), ("current", SEVEN, 3)])
    clock.set(at("2027-03-01 07:00:10"))

    result = started(app).tick()

    assert result.enqueued == [motir.Tick("behind", at("2027-03-01 06:00")), motir.Tick("behind", SEVEN)]
    assert result.already_queued == [motir.Tick("current", SEVEN)]


def test_a_clock_that_is_set_back_repeats_and_skips_nothing(app, clock):
    declare(app, "*/5 * * * *")
    scheduler = started(app)
    for instant in ("07:10", "07:00", "07:05", "07:10", "07:15"):
        tick_at(scheduler, clock, f"2027-03-01 {instant}")
    assert fires(app) == [f"2027-03-01 07:{minute:02}" for minute in (0, 5, 10, 15)]


def test_a_schedule_that_cannot_be_read_is_reported_and_the_others_fire(app, clock, database_url, caplog):
    job = declare(app, "0 7 * * *")
    broken = {"cron": "0 0 30 2 *", "timezone": "Mars/Olympus", "catch_up": "some"}
    for column, value in broken.items():
        app.schedules.put(column, job=job, cron="0 7 * * *", catch_up="all")
        update = f"UPDATE motir.scheduled_job_definition SET {column} = %s WHERE id = %s"
        execute(database_url, update, (value, column))
    scheduler = started(app)

    result = tick_at(scheduler, clock, "2027-03-01 07:00")
    scheduler.tick()

    assert result.enqueued == [motir.Tick("report", SEVEN)]
    assert {item.schedule_id for item in result.failed} == broken.keys()
    assert all(broken[item.schedule_id] in str(item.error) for item in result.failed)
    assert caplog.text.count("cannot fire") == 3
    with app.worker():
        eventually(lambda: rows(app, state="succeeded"))


def test_a_tick_reads_the_due_schedules_and_not_the_stored_ones(app, clock):
    job = declare(app, "0 7 * * *")
    app.schedules.put_many(
        {"id": f"t{n}", "job": job, "cron": "@yearly", "catch_up": "all"} for n in range(5000)
    )
    counter = text(
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables "
        "WHERE relname = 'scheduled_job_definition'"
    )
    read = []

    @contextmanager
    def counting():
        with app.repositories() as repository:
            before = repository.connection().scalar(counter)
            yield repository
            read.append(repository.connection().scalar(counter) - before)

    scheduler = motir.SchedulerService(app.registry, counting, clock, motir.route_all)
    scheduler.start()
    assert tick_at(scheduler, clock, "2027-03-01 07:00").enqueued == [motir.Tick("report", SEVEN)]
    assert 0 < read[-1] < 20


def test_a_page_of_schedules_that_cannot_fire_starves_no_other(app, clock, database_url):
    job = declare(app, "0 7 * * *")
    app.schedules.put_many(
        {"id": f"a{n}", "job": job, "cron": "0 7 * * *", "catch_up": "all"} for n in range(2600)
    )
    execute(database_url, "UPDATE motir.scheduled_job_definition SET timezone = 'Mars/Olympus'")
    scheduler = started(app)
    clock.set(SEVEN)

    steps = [(scheduler.step(review=False).enqueued, scheduler.behind) for _ in range(2)]
    assert steps == [([], True), ([motir.Tick("report", SEVEN)], False)]


def test_a_tick_costs_the_same_statements_for_one_schedule_as_for_many(app, clock):
    job = declare(app, "0 * * * *")
    many = [{"id": f"t{n}", "job": job, "cron": "0 8 * * *", "catch_up": "all"} for n in range(300)]
    app.schedules.put_many(many)
    scheduler, costs = started(app), {}
    for instant in ("2027-03-01 07:00", "2027-03-01 08:00"):
        with statements() as sent:
            enqueued = tick_at(scheduler, clock, instant).enqueued
        costs[len(enqueued)] = len(sent)
    assert costs == {1: 5, 301: 5}


def test_an_empty_registry_is_refused_before_the_database_is_touched(clock):
    def no_database():
        pytest.fail("The database was used")

    scheduler = motir.SchedulerService(motir.Registry(), no_database, clock, motir.route_all)
    with pytest.raises(motir.EmptyRegistryError, match=r"never imported.*require_schedules=False"):
        scheduler.start()
    with pytest.raises(motir.MotirError, match=r"before start\(\)"):
        scheduler.tick()

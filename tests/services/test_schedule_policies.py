import threading
from datetime import timedelta

import pytest

import motir
from tests.support.apps import at, rows
from tests.support.scheduling import declare, dropped, fires, started, tick_at
from tests.support.waiting import eventually

SEVEN = at("2027-03-01 07:00")


@pytest.fixture
def app(make_app, clock):
    return make_app(clock=clock)


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [("skip", [(0, 1), (0, 2), (15, 1)]), ("queue", [(0, 1), (0, 2), (5, 1), (10, 1), (15, 1)])],
)
def test_a_long_fire_that_fails_and_retries_never_overlaps_the_next(app, clock, overlap, expected):
    release, events = threading.Event(), []

    @app.job("report", cron="*/5 * * * *", catch_up="all", overlap=overlap, backoff=lambda _: 420)
    def report():
        run = motir.current_run()
        events.append(attempt := (run.scheduled_for.minute, run.attempt))
        release.wait(20)
        events.append("ended")
        if attempt == (0, 1):
            raise RuntimeError

    def reach(minute):
        clock.set(SEVEN + timedelta(minutes=minute))
        eventually(lambda: app.schedules.get("report").next_fire_at > clock.now())

    with app.worker(poll_interval=0.05, lease=3600):
        reach(0)
        eventually(lambda: events)
        reach(5)
        release.set()
        eventually(lambda: rows(app, motir.JobRun))
        reach(10)
        reach(13)
        eventually(lambda: {row.state for row in rows(app)} == {"succeeded"})
        reach(15)
        eventually(lambda: {row.state for row in rows(app)} == {"succeeded"})

    assert events == [event for attempt in expected for event in (attempt, "ended")]
    skipped = [(first.minute, reason) for first, _, reason in dropped(app)]
    assert skipped == ([(5, "overlap"), (10, "overlap")] if overlap == "skip" else [])


def test_jitter_moves_run_at_by_a_stable_offset_and_never_the_key(app, clock):
    for id in "ab":
        declare(app, "0 * * * *", id, jitter=600)
    tick_at(started(app), clock, "2027-03-01 08:00")

    offsets = {(row.job_id, row.run_at - row.scheduled_for) for row in rows(app)}
    assert len(offsets) == len({offset for _, offset in offsets}) == 2
    assert all(timedelta(0) <= offset < timedelta(seconds=600) for _, offset in offsets)
    assert fires(app, job_id="a") == ["2027-03-01 07:00", "2027-03-01 08:00"]


def test_max_delay_drops_old_fires_at_the_tick_as_one_range(app, clock):
    declare(app, "0 * * * *", max_delay=timedelta(minutes=90))
    tick_at(started(app), clock, "2027-03-01 10:10")
    assert fires(app) == ["2027-03-01 09:00", "2027-03-01 10:00"]
    assert dropped(app) == [(SEVEN, at("2027-03-01 08:00"), "max_delay")]


def test_max_delay_drops_a_queued_fire_that_did_not_start_in_time(app, clock):
    ran = []
    app.job("report", cron="0 7 * * *", catch_up="all", max_delay=60)(lambda: ran.append(1))
    tick_at(started(app), clock, "2027-03-01 07:00")
    clock.advance(61)
    with app.worker():
        eventually(lambda: rows(app, state="cancelled"))
    assert (ran, dropped(app)) == ([], [(SEVEN, SEVEN, "max_delay")])


def test_max_delay_does_not_stop_the_retry_of_a_fire_that_started(app, clock):
    @app.job("report", cron="0 7 * * *", catch_up="all", max_delay=60, backoff=lambda _: 120)
    def report():
        if motir.current_run().attempt == 1:
            raise RuntimeError

    clock.set(SEVEN)
    with app.worker(poll_interval=0.05, lease=3600):
        eventually(lambda: rows(app, motir.JobRun))
        clock.advance(300)
        eventually(lambda: rows(app)[0].state not in ("pending", "running"))
    assert (rows(app)[0].state, dropped(app)) == ("succeeded", [])

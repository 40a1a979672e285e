import asyncio
import sys
from datetime import timedelta

import msgspec
import pytest
from sqlalchemy import make_url

import motir
from motir.domain.retry import BACKOFF_CAP, retry_delay
from motir.domain.settlement import Ending, Outcome, judge
from tests.support.databases import execute
from tests.support.waiting import eventually
from tests.worker.observing import ended, first_run, story


@pytest.fixture
def app(make_app, clock):
    return make_app(clock=clock)


def raising(error):
    def handler():
        raise error

    return handler


def delay_after(app, job, runs):
    """The wait that follows that many runs."""
    eventually(lambda: len(app.jobs.get(job).runs) == runs)
    return (app.jobs.get(job).run_at - app.clock.now()).total_seconds()


def test_a_failing_job_backs_off_dies_and_is_replayed_with_its_history(app, clock):
    broken = [True]
    job = app.job("a", backoff=10)(lambda: 1 / (not broken)).enqueue()
    with app.worker(poll_interval=0.05):
        assert 10 <= delay_after(app, job, 1) <= 11
        clock.advance(11)
        assert 20 <= delay_after(app, job, 2) <= 22
        clock.advance(22)
        assert ended(app, job) == ("dead", 3, ["failed"] * 3)
        assert app.jobs.get(job).error.startswith("ZeroDivisionError: division by zero\n")
        broken.clear()
        assert app.jobs.retry(job) == 1
        assert ended(app, job) == ("succeeded", 1, ["failed"] * 3 + ["succeeded"])


def test_a_retry_moves_run_at_and_never_the_fire(app, clock):
    app.job("a", cron="0 7 * * *", catch_up="all", backoff=lambda attempt: 90 * attempt)(raising(KeyError()))
    with app.worker(poll_interval=0.05):
        clock.advance(90)
        (job,) = eventually(app.jobs.list)
        assert delay_after(app, job.id, 1) == 90
    assert app.jobs.get(job.id).scheduled_for == clock.now()


class SlowDown(motir.Retry):
    after = timedelta(minutes=2)

    def __init__(self):
        pass


class Whenever(SlowDown):
    after = "soon"


def test_a_handler_can_choose_its_delay_or_give_up(app):
    errors = [motir.Retry(after=42), SlowDown(), Whenever(), motir.Abort("no such account")]
    queued = [app.job(f"j{n}")(raising(error)).enqueue() for n, error in enumerate(errors)]
    with app.worker():
        assert [delay_after(app, job, 1) for job in queued[:3]] == [42, 120, pytest.approx(5.25, abs=0.25)]
        assert ended(app, queued[3]) == ("dead", 1, ["failed"])


def test_attempt_2000_waits_no_longer_than_the_cap(app, database_url):
    job = app.job("a", max_attempts=5000)(raising(KeyError())).enqueue()
    execute(database_url, "UPDATE motir.job_queue SET attempts = 1999")
    with app.worker():
        assert 0.9 * BACKOFF_CAP <= delay_after(app, job, 1) <= BACKOFF_CAP
    assert app.jobs.get(job).runs[0].attempt == 2000


def test_a_broken_backoff_function_falls_back_to_the_default():
    assert 5 <= retry_delay(lambda attempt: 1 / 0, 1) <= 5.5
    assert 5 <= retry_delay(lambda attempt: float("inf"), 1) <= 5.5


class Unreadable(Exception):
    def __str__(self):
        raise RuntimeError


def test_whatever_is_raised_is_recorded_readably(app):
    errors = {
        "ValueError: a\\x00b": ValueError("a\x00b"),
        "ValueError: \\udc80": ValueError("\udc80"),
        "ValueError: ééé": ValueError("é" * 100_000),
        "Unreadable (its message cannot be read)": Unreadable(),
        "SystemExit: 3": SystemExit(3),
        "KeyboardInterrupt": KeyboardInterrupt(),
        "CancelledError": asyncio.CancelledError(),
    }

    async def exits():
        sys.exit(4)

    queued = {text: app.job(text)(raising(error)).enqueue() for text, error in errors.items()}
    queued["SystemExit: 4"] = app.job("async")(exits).enqueue()
    with app.worker():
        for text, job in queued.items():
            run = first_run(app, job)
            assert (run.status, run.error[: len(text)]) == ("failed", text)
            assert len(run.error.encode()) <= 16 * 1024


def test_a_result_that_cannot_be_stored_reruns_nothing_and_spoils_no_other(app):
    circle = []
    circle.append(circle)
    results = ["a\x00b", "\udc80", float("nan"), object(), circle, "x" * 2**21, msgspec.Raw(b"{"), "é"]
    job = app.job("a")(lambda n: results[n])
    *bad, good = job.enqueue_many([{"n": n} for n in range(len(results))])
    with app.worker():
        for one in bad:
            assert ended(app, one) == ("succeeded", 1, ["succeeded"])
            assert "its result was not stored" in app.jobs.get(one).error
        assert app.jobs.wait(good, 20).result == "é"


def test_text_that_the_databases_encoding_lacks_is_still_recorded(make_app, database_url):
    url = make_url(database_url)
    name = f"{url.database}_latin"
    execute(database_url, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    try:
        app = make_app(url.set(database=name))
        fails = app.job("fails")(raising(ValueError("雪"))).enqueue()
        snow, summer = app.job("echo")(lambda n: "雪é"[n]).enqueue_many([{"n": 0}, {"n": 1}])
        with app.worker():
            assert first_run(app, fails).error.startswith("ValueError: \\u96ea")
            assert ended(app, snow) == ("succeeded", 1, ["succeeded"])
            assert app.jobs.wait(summer, 20).result == "é"
    finally:
        execute(database_url, f"DROP DATABASE {name} WITH (FORCE)")


def test_a_payload_that_does_not_fit_waits_an_hour_for_newer_code(app, make_app, clock):
    app.job("a", max_attempts=1)(lambda: None)
    job = make_app(clock=clock).job("a", max_attempts=1)(lambda added: added).enqueue(1)

    def is_released():
        return (found := app.jobs.get(job)).state == "pending" and found.run_at > clock.now()

    with app.worker(poll_interval=0.05):
        eventually(is_released)
        clock.advance(3500)
        eventually(is_released)
    assert story(app.jobs.get(job)) == ("pending", 0, [])

    clock.advance(100)
    with app.repositories() as repository:  # a worker that gives it back unstarted does not restart the hour
        repository.admission.promote(clock.now())
        (claim,) = repository.claiming.claim(
            worker_id=1, token=1, job_ids=["a"], queues=["default"], free=1, now=clock.now()
        )
        outcome = Outcome(Ending.UNSTARTED)
        repository.settling.settle([(claim, outcome, judge(claim, outcome, None))], clock.now())
    with app.worker():
        assert ended(app, job) == ("dead", 1, ["failed"])
    assert "no parameter 'added'" in app.jobs.get(job).error

"""Keys, debounce and events."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import motir
from motir import AlreadyQueued, Enqueued
from tests.support.apps import rows


def echo(n: int = 0, fail: bool = False):
    if fail:
        raise motir.Abort
    return n


@pytest.fixture
def job(kit):
    return kit.app.job("echo")(echo)


def together(count, call):
    barrier = Barrier(count)

    def run(n):
        barrier.wait()
        return call(n)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize(("ttl", "seconds"), [(None, 86_400), (60, 60)])
def test_a_key_is_held_until_its_ttl_after_the_success(kit, job, ttl, seconds):
    keyed = job.using(key="k", key_ttl=ttl, delay=1000)
    held = AlreadyQueued(keyed.enqueue(1).id)
    assert keyed.enqueue(2) == held
    assert [ran.result for ran in kit.advance(1000 + seconds - 1)] == [1]
    assert keyed.enqueue(3) == held
    kit.advance(1)
    assert isinstance(keyed.enqueue(4), Enqueued)


def test_a_key_without_ttl_is_free_as_soon_as_the_job_has_succeeded(app):
    keyed = app.job("echo")(echo).using(key="k", key_ttl=0)
    with app.worker():
        for _ in range(5):
            result = keyed.enqueue()
            assert isinstance(result, Enqueued)
            app.jobs.wait(result, 20)


def test_a_key_is_held_while_running_and_between_attempts(kit):
    seen = []

    @kit.app.job("again")
    def again():
        seen.append(again.using(key="k").enqueue())
        raise motir.Retry(after=1)

    first = again.using(key="k").enqueue()
    kit.advance(2)
    assert seen == [AlreadyQueued(first.id)] * 3


def test_keys_of_different_jobs_are_independent_and_a_batch_shares_one(kit, job):
    other = kit.app.job("other")(echo)
    first, second = job.using(key=7).enqueue_many([{"n": 1}, {"n": 2}])
    assert second == job.using(key="7").enqueue() == AlreadyQueued(first.id)
    other.using(key=7).enqueue(3)
    assert [ran.result for ran in kit.run_due()] == [1, 3]


@pytest.mark.parametrize("options", [{}, {"debounce": 1}], ids=["key", "debounce"])
@pytest.mark.parametrize("end", ["dead", "cancelled"])
def test_a_job_that_is_given_up_frees_its_key_and_can_still_be_replayed(kit, job, end, options):
    keyed = job.using(key="k", **options)
    first = keyed.enqueue(fail=end == "dead")
    if end == "cancelled":
        kit.app.jobs.cancel(first)
    kit.advance(1, raise_errors=False)
    second = keyed.enqueue()
    assert isinstance(second, Enqueued)
    assert kit.app.jobs.retry(first) == 1
    assert keyed.enqueue() == AlreadyQueued(second.id)
    assert {ran.id for ran in kit.advance(1, raise_errors=False)} == {first.id, second.id}


@pytest.mark.parametrize("options", [{}, {"debounce": 60}], ids=["key", "debounce"])
def test_racing_enqueues_make_one_job_each_time_the_key_is_free(kit, job, options):
    for _ in range(5):
        results = together(8, job.using(key="k", **options).enqueue)
        [winner] = [result for result in results if isinstance(result, Enqueued)]
        assert {result.id for result in results} == {winner.id}
        kit.app.jobs.cancel(winner)


def test_a_burst_runs_once_with_the_last_arguments_after_the_last_pause(kit, job):
    for n in range(3):
        job.using(key="k", debounce=10).enqueue(n)
        assert kit.advance(9) == []
    assert [ran.result for ran in kit.advance(1)] == [2]


def test_an_event_during_a_debounced_run_gets_a_run_of_its_own_beside_the_retry(kit):
    @kit.app.job("index")
    def index(version: int):
        if version == motir.current_run().attempt == 1:
            assert isinstance(index.using(key="k", debounce=10).enqueue(2), Enqueued)
            raise motir.Retry(after=1)
        return version

    index.using(key="k", debounce=10).enqueue(1)
    assert [ran.result for ran in kit.advance(20)] == [1, 2]


def test_a_debounced_job_waits_for_the_transaction_that_folds_into_it(kit, job):
    job.using(key="k", debounce=10).enqueue(1)
    with kit.app.session() as session, session.begin():
        job.using(key="k", debounce=10, session=session).enqueue(2)
        kit.clock.advance(10)
        assert kit.run_due() == []
    assert [ran.result for ran in kit.run_due()] == [2]


def test_a_fold_counts_against_the_limit_of_its_new_arguments(kit):
    debounced = kit.app.job("echo", concurrency=1, limit_key="n")(echo).using(key="k", debounce=10)
    debounced.enqueue(1)
    debounced.enqueue(2)
    assert [row.limit_key for row in rows(kit.app)] == ["2"]


def test_no_last_event_is_lost_while_a_worker_claims(app):
    debounced = app.job("echo")(echo).using(key="k", debounce=0.001)
    with app.worker(poll_interval=0.005):
        holders = {debounced.enqueue(n).id: n for n in range(300)}
        assert {id: app.jobs.wait(id, 20).result for id in holders} == holders


def test_an_event_fans_out_under_one_id(kit):
    for id, on in (("a", "signed_up"), ("b", ["left", "signed_up"]), ("c", "left")):
        kit.app.job(id, on=on)(lambda n: [n, motir.current_run().event_name, motir.current_run().event_id])
    first = kit.app.emit("signed_up", {"n": 1}, key="k")
    assert kit.app.emit("signed_up", {"n": 2}, key="k") == [AlreadyQueued(result.id) for result in first]
    a, b = kit.run_due()
    assert (a.job_id, b.job_id) == ("a", "b")
    assert a.result == b.result == [1, "signed_up", a.event_id]
    assert kit.app.emit("unheard") == []


def test_an_event_that_one_subscriber_cannot_take_reaches_none(kit):
    kit.app.job("a", on="event")(echo)
    kit.app.job("b", on="event")(lambda other: None)
    with pytest.raises(motir.InvalidPayload, match="job 'b'"):
        kit.app.emit("event", {"n": 1})
    assert rows(kit.app) == []


def test_events_follow_routing_and_direct_enqueues_do_not(make_app, monkeypatch):
    app = make_app(routing=None)
    a, _ = app.job("a", on="event")(echo), app.job("b", on="event")(echo)
    with pytest.raises(motir.RoutingNotConfigured):
        app.emit("event")
    monkeypatch.setenv("MOTIR_POSTGRES_JOB_IDS", "")
    assert app.emit("event") == []
    monkeypatch.setenv("MOTIR_POSTGRES_JOB_IDS", "b")
    app.emit("event")
    a.enqueue()
    assert [(row.job_id, row.event_name) for row in rows(app)] == [("b", "event"), ("a", None)]

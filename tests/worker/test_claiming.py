import itertools
import random
import threading
from contextlib import closing

import psycopg2
import pytest
from sqlalchemy import Engine, event

import motir
from tests.support.apps import rows
from tests.support.databases import execute
from tests.support.waiting import eventually
from tests.worker import jobs
from tests.worker.observing import count, ended, story, wait_for_all


def claim(repository, queues=("default",), **counts):
    return repository.claiming.claim(worker_id=1, token=1, job_ids=["a", "once"], queues=queues, **counts)


def test_jobs_run_by_priority_and_then_time_across_queues(make_app, clock):
    app, order = make_app(clock=clock), []
    here = app.job("here")(lambda name: order.append(name))
    there = app.job("there", queue="other")(lambda name: order.append(name))
    here.using(priority=-1).enqueue("low")
    there.using(delay=2).enqueue("later")
    here.using(delay=1).enqueue("sooner")
    there.using(priority=5, delay=3).enqueue("high")
    clock.advance(10)
    with app.worker(concurrency=1):
        wait_for_all(app)
    assert order == ["high", "sooner", "later", "low"]


def test_a_worker_takes_only_its_queues_and_what_is_due(app):
    here, there = app.job("here", queue="mail")(lambda: None), app.job("there")(lambda: None)
    left = [there.enqueue(), here.using(delay=600).enqueue()]
    with app.worker(queues=["mail"]):
        assert ended(app, here.using(delay=0.1).enqueue())[0] == "succeeded"
    assert [story(app.jobs.get(job)) for job in left] == [("pending", 0, [])] * 2


def test_claiming_ahead_stops_at_a_job_that_a_crash_would_kill_unrun(app):
    plain, once = app.job("a")(lambda: None), app.job("once", max_attempts=1)(lambda: None)
    for job in (plain, plain, plain, once, plain):
        job.enqueue()
    with app.repositories() as repository:
        assert [c.job_id for c in claim(repository, free=1, ahead=10)] == ["a"] * 3
        assert claim(repository, free=0, ahead=10) == []
        assert [c.job_id for c in claim(repository, free=1)] == ["once"]


def test_work_claimed_ahead_is_not_stranded_behind_long_jobs(app):
    release, held = threading.Event(), []

    @app.job("a")
    def job(long: bool = False):
        while long and not release.is_set():
            held.append(count(app, state="running"))
            release.wait(0.05)

    job.enqueue_many([{}] * 300 + [{"long": True}] + [{}] * 300)
    with app.worker(concurrency=1):
        try:
            eventually(lambda: max(held, default=0) > 1)
            with app.worker():
                eventually(lambda: count(app, state="succeeded") == 600)
        finally:
            release.set()
    assert [(run.status, run.attempt) for run in rows(app, motir.JobRun)] == [("succeeded", 1)] * 601


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 3])
def test_concurrency_is_reached_and_never_exceeded(shared_app, start_worker, processes):
    chance = random.Random(processes)
    for _ in range(12):
        chance.choice([jobs.span_sync, jobs.span_async]).enqueue_many([{}] * chance.randrange(200))
        for _ in range(8):
            chance.choice([jobs.span_sync, jobs.span_async, jobs.span_alone]).enqueue(chance.random() / 10)
    jobs.span_sync.enqueue_many([{"seconds": 0.7}] * 8)
    start_worker(concurrency=4, processes=processes)
    wait_for_all(shared_app)
    spans = [run.result for run in rows(shared_app, motir.JobRun)]
    assert len(spans) == count(shared_app) == count(shared_app, state="succeeded", attempts=1)
    steps = sorted(step for start, end in spans for step in [(start, 1), (end, -1)])
    assert max(itertools.accumulate(change for _, change in steps)) == 4


def test_a_drain_gives_back_what_was_claimed_ahead(app):
    calls = []
    job = app.job("a")(lambda: calls.append(motir.current_run().id))
    job.enqueue_many([{}] * 10_000)
    with app.worker():
        eventually(lambda: len(calls) > 500, interval=0.001)
    assert len(calls) == len(set(calls)) == count(app, state="succeeded")
    assert count(app, state="pending", attempts=0) == 10_000 - len(calls)


def test_two_workers_run_each_job_once_under_an_old_snapshot(app, database_url):
    calls = []
    job = app.job("a")(lambda n: calls.append(n))
    with closing(psycopg2.connect(database_url)) as reader, app.worker(), app.worker():
        reader.set_session(isolation_level="REPEATABLE READ")
        reader.cursor().execute("SELECT count(*) FROM motir.job_queue")
        for start in range(0, 3000, 500):
            job.enqueue_many([{"n": n} for n in range(start, start + 500)])
        wait_for_all(app)
        reader.rollback()
        assert ended(app, job.enqueue(3000))[0] == "succeeded"
    assert sorted(calls) == list(range(3001))


@pytest.mark.slow
def test_a_claim_reads_by_index_when_statistics_say_that_the_table_is_empty(app, database_url):
    execute(database_url, "ALTER TABLE motir.job_queue SET (autovacuum_enabled = off); ANALYZE")
    fill = "INSERT INTO motir.job_queue (job_id, stage) SELECT 'a', 'ready' FROM generate_series(1, 100000)"
    execute(database_url, fill)
    touched = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE starts_with(relname, 'job_queue')
    """
    for queues in (["default"], ["default", "other"]):
        with app.repositories() as repository:
            before = repository.connection().exec_driver_sql(touched).scalar()
            assert len(claim(repository, queues, free=1)) == 1
            assert 0 < repository.connection().exec_driver_sql(touched).scalar() - before < 20
    assert count(app, state="running") == 2


def test_a_claim_whose_answer_is_lost_costs_no_attempt(app):
    job, lost = app.job("a", max_attempts=1)(lambda: None), []
    queued = job.enqueue()

    def lose_the_answer(connection, cursor, statement, *_):
        if "payload" in [column.name for column in cursor.description or ()] and not lost:
            lost.append(cursor.rowcount)
            raise psycopg2.OperationalError("server closed the connection unexpectedly")

    event.listen(Engine, "after_cursor_execute", lose_the_answer)
    try:
        with app.worker():
            assert ended(app, queued) == ("succeeded", 1, ["succeeded"])
    finally:
        event.remove(Engine, "after_cursor_execute", lose_the_answer)
    assert lost == [1]

import pytest

import motir
from motir.repository.pruning import PAGE
from motir.services.retention import Retention
from tests.support.apps import rows
from tests.support.waiting import eventually
from tests.worker.observing import count, wait_for_all

DAY = 86_400


@pytest.fixture
def app(make_app, clock):
    return make_app(clock=clock)


def sweep(app, keep):
    retention = Retention(keep, app.clock)
    with app.repositories() as repository:
        while retention.step(repository) < 1:
            pass


def test_a_worker_removes_old_finished_jobs_with_their_runs_and_nothing_else(app, clock):
    job = app.job("a", max_attempts=1)(lambda n=1: 1 / n)
    with app.worker(retention=None):
        dead = job.enqueue(0)
        job.enqueue_many([{}] * (PAGE + 10))
        wait_for_all(app)
        app.jobs.cancel(job.using(delay=DAY).enqueue())
        clock.advance(2 * DAY)
        recent = job.enqueue()
        wait_for_all(app)
    pending = job.using(delay=30 * DAY).enqueue()
    clock.advance(6 * DAY)
    with app.worker():
        eventually(lambda: count(app) <= 3)
    assert [row.id for row in rows(app)] == [dead.id, recent.id, pending.id]
    assert [run.job_queue_id for run in rows(app, motir.JobRun)] == [dead.id, recent.id]


def test_a_schedules_last_success_stays(app, clock):
    app.job("a", cron="0 7 * * *", catch_up="all")(lambda: None)
    with app.worker(poll_interval=0.05, retention=None):
        clock.advance(2 * DAY + 90)
        eventually(lambda: count(app, state="succeeded") == 3)
    last = clock.now()
    clock.advance(30 * DAY)
    sweep(app, DAY)
    assert [row.scheduled_for for row in rows(app)] == [last]


def test_a_job_stays_while_its_key_holds_or_retention_is_off(app, clock):
    job = app.job("a")(lambda: None)
    with app.worker(retention=None):
        app.jobs.wait(job.using(key="k").enqueue(), 20)
    clock.advance(DAY - 1)
    sweep(app, 60)
    clock.advance(2)
    sweep(app, None)
    assert count(app) == 1
    sweep(app, 60)
    assert count(app) == 0

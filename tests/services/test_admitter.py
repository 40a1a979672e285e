import time

import pytest

import motir
from tests.support.apps import rows
from tests.support.waiting import eventually

JOBS = """
    import time, motir
    app = motir.App(require_schedules=False)
    app.job("slow", concurrency=2)(lambda: time.sleep(0.02))
"""


def test_a_rate_holds_for_each_key_and_a_paused_queue_waits(kit):
    job = kit.app.job("sync", rate=(2, 60), limit_key="tenant")(lambda tenant: tenant)
    job.enqueue_many([{"tenant": tenant} for tenant in "aaab"])
    kit.app.queues.pause("default")
    assert kit.run_due() == []
    kit.app.queues.resume("default")
    assert [ran.result for ran in kit.advance(59)] == ["a", "a", "b"]
    assert [ran.result for ran in kit.advance(1)] == ["a"]


@pytest.mark.slow
def test_three_workers_share_one_concurrency_limit(app, spawn, write_module):
    job = app.job("slow", concurrency=2)(lambda: time.sleep(0.02))
    write_module(JOBS)
    for _ in range(3):
        spawn("worker", "jobs:app", "--processes", 1)
    job.enqueue_many([{}] * 60)
    most = 0

    def done():
        nonlocal most
        most = max(most, len(rows(app, state="running")))
        return len(rows(app, motir.JobRun)) == 60

    eventually(done, 60)
    assert 1 <= most <= 2


@pytest.mark.slow
def test_a_limited_backlog_holds_up_neither_other_keys_nor_other_jobs(app):
    limited = app.job("limited", rate=(1, 3600), limit_key="tenant")(lambda tenant: None)
    free = app.job("free")(lambda: None)
    limited.enqueue_many([{"tenant": "a"}] * 100_000)
    with app.worker():
        for queued in (free.enqueue(), limited.enqueue("b")):
            assert app.jobs.wait(queued, 20).state == "succeeded"
    assert len(rows(app, motir.JobRun)) == 3

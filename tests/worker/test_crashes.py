import os
import signal

import pytest

from motir.models import WorkerLease
from tests.support.apps import rows
from tests.support.waiting import eventually
from tests.worker import jobs
from tests.worker.observing import children, ended, first_run, story, wait_for_renewals, wait_until_gone

pytestmark = pytest.mark.usefixtures("shared_app")
app = jobs.app


@pytest.mark.slow
def test_a_killed_workers_jobs_are_lost_and_run_again_alone(start_worker, traces):
    pair, once = [jobs.gated.enqueue(), jobs.gated.enqueue()], jobs.once.enqueue()
    first = start_worker(lease=2)
    traces.wait("gate", 2), traces.wait("once")
    first.kill()
    start_worker(lease=2)
    assert len(set(traces.wait("gate", 4)[2:])) == 2
    traces.open()
    assert [ended(app, job) for job in pair] == [("succeeded", 2, ["lost", "succeeded"])] * 2
    assert ended(app, once) == ("dead", 1, ["lost"])
    assert len(traces.pids("once")) == 1


def test_no_child_or_subprocess_outlives_a_killed_worker(start_worker, traces):
    jobs.hog.enqueue(300, subprocess=True)
    worker = start_worker()
    traces.wait("hog")
    hosts = children(worker.pid)
    worker.kill()
    wait_until_gone(*hosts, *traces.pids("subprocess"))


@pytest.mark.slow
def test_a_job_that_kills_its_process_dies_alone(start_worker, traces):
    neighbours = [jobs.gated.enqueue(), jobs.gated.enqueue()]
    start_worker()
    traces.wait("gate", 2)
    killer = jobs.crash.enqueue()
    assert ended(app, killer) == ("dead", 2, ["interrupted", "lost", "lost"])
    assert "killed by signal 9" in app.jobs.get(killer).error
    traces.open()
    assert [ended(app, job) for job in neighbours] == [("succeeded", 1, ["interrupted", "succeeded"])] * 2


@pytest.mark.slow
def test_a_worker_that_lost_its_lease_writes_nothing_and_stops_its_handlers(start_worker, traces):
    finishes, lingers = jobs.gated_by_attempt.enqueue("a"), jobs.gated_by_attempt.enqueue("b")
    frozen = start_worker(lease=2)
    host, _ = traces.wait("a1"), traces.wait("b1")
    frozen.send_signal(signal.SIGSTOP)
    start_worker(lease=2)
    traces.wait("a2"), traces.wait("b2")
    traces.open("a1")
    traces.wait("a1-passed")
    frozen.send_signal(signal.SIGCONT)
    frozen.wait_for("no longer this worker's")
    wait_until_gone(*host)
    assert [story(app.jobs.get(job)) for job in (finishes, lingers)] == [("running", 2, ["lost"])] * 2
    traces.open("a2"), traces.open("b2")
    for job in (finishes, lingers):
        assert ended(app, job) == ("succeeded", 2, ["lost", "succeeded"])
        assert app.jobs.get(job).result == 2


@pytest.mark.slow
def test_handlers_that_hold_the_gil_or_the_loop_stop_neither_leases_nor_ticks(start_worker, traces):
    start_worker(lease=2, processes=2), start_worker(lease=2, queues="idle")
    traces.wait("startup", 5)
    hogs = [jobs.hog.enqueue(6), jobs.hog_async.enqueue(6)]
    traces.wait("hog", 2)
    app.schedules.put("beat", job=jobs.quick, cron="* * * * * *", catch_up="all")
    assert [ended(app, job) for job in hogs] == [("succeeded", 1, ["succeeded"])] * 2
    assert len(traces.pids("hog")) == 2
    free_at = min(app.jobs.get(job).finished_at for job in hogs)
    assert len({row.created_at for row in rows(app, schedule_id="beat") if row.created_at < free_at}) >= 3


@pytest.mark.slow
def test_fires_and_work_go_round_a_process_that_is_stalled(start_worker, traces):
    hog = jobs.hog.enqueue(300)
    start_worker()
    traces.wait("hog")
    app.schedules.put("beat", job=jobs.quick, cron="* * * * * *", catch_up="all")
    assert ended(app, jobs.quick.enqueue()) == ("succeeded", 1, ["succeeded"])
    eventually(lambda: len(rows(app, schedule_id="beat", state="succeeded")) >= 2)
    assert app.jobs.get(hog).state == "running"


def test_an_idle_child_that_dies_is_reported_and_replaced(start_worker):
    worker = start_worker()
    os.kill(app.jobs.wait(jobs.quick.enqueue(), 20).result, signal.SIGKILL)
    worker.wait_for("An idle child process was killed by signal 9")
    assert first_run(app, jobs.quick.enqueue()).status == "succeeded"


@pytest.mark.slow
def test_workers_that_were_all_frozen_take_nothing_from_each_other(start_worker, traces):
    job = jobs.gated.enqueue()
    holder = start_worker(lease=3)
    traces.wait("gate")
    other = start_worker(lease=3)
    wait_for_renewals(app, 3)
    other.send_signal(signal.SIGSTOP), holder.send_signal(signal.SIGSTOP)

    def live():
        return [lease for lease in rows(app, WorkerLease) if lease.expires_at > app.clock.now()]

    eventually(lambda: not live())
    other.send_signal(signal.SIGCONT)
    eventually(live)
    holder.send_signal(signal.SIGCONT)
    traces.open()
    assert ended(app, job) == ("succeeded", 1, ["succeeded"])

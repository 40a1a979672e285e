import os
import signal
import time

import pytest

import motir
from motir.models import WorkerLease
from tests.support.apps import rows
from tests.support.waiting import eventually
from tests.worker import jobs
from tests.worker.observing import children, count, story, wait_for_renewals, wait_until_gone

pytestmark = pytest.mark.usefixtures("shared_app")
app = jobs.app


def test_an_idle_worker_exits_at_once_and_leaves_nothing_behind(start_worker):
    worker = start_worker(poll_interval=60)
    app.jobs.wait(jobs.quick.enqueue(), 20)
    hosts = children(worker.pid)
    worker.terminate()
    assert worker.wait(10) == 0  # well within both the poll and the drain limit
    assert rows(app, WorkerLease) == []
    wait_until_gone(*hosts)


@pytest.mark.parametrize(("number", "to_all"), [(signal.SIGINT, False), (signal.SIGTERM, True)])
def test_a_signal_lets_running_jobs_finish_and_claims_no_more(start_worker, traces, number, to_all):
    running = [jobs.gated.enqueue(), jobs.once.enqueue("gate")]
    worker = start_worker()
    traces.wait("gate", 2)
    for pid in children(worker.pid) if to_all else []:
        os.kill(pid, number)
    os.killpg(worker.pid, number)
    worker.wait_for("Draining")
    late = jobs.quick.enqueue()
    traces.open()
    assert worker.wait(15) == 0
    assert [story(app.jobs.get(job)) for job in running] == [("succeeded", 1, ["succeeded"])] * 2
    assert story(app.jobs.get(late)) == ("pending", 0, [])


@pytest.mark.slow
def test_a_draining_worker_keeps_its_lease_and_fires_no_more(start_worker, traces):
    job = jobs.gated.enqueue()
    worker = start_worker(lease=2, drain_timeout=60)
    traces.wait("gate")
    worker.terminate()
    worker.wait_for("Draining")
    app.schedules.put("beat", job=jobs.quick, cron="* * * * * *", catch_up="all")
    wait_for_renewals(app, 1.5)
    assert count(app, schedule_id="beat") == 0
    start_worker(lease=2)
    wait_for_renewals(app, 2.5)
    traces.open()
    assert worker.wait(15) == 0
    assert story(app.jobs.get(job)) == ("succeeded", 1, ["succeeded"])
    assert len(traces.pids("gate")) == 1


@pytest.mark.slow
def test_at_the_limit_jobs_are_stopped_and_released_at_no_cost(start_worker, traces):
    job, once = jobs.gated.enqueue(subprocess=True), jobs.once.enqueue("gate")
    worker = start_worker(drain_timeout=0.3)
    hosts = traces.wait("gate", 2)
    worker.terminate()
    assert worker.wait(15) == 0
    wait_until_gone(*hosts, *traces.wait("subprocess"))
    assert story(app.jobs.get(job)) == ("pending", 0, ["interrupted"])
    assert story(app.jobs.get(once)) == ("dead", 1, ["interrupted"])


def test_a_second_signal_ends_the_wait(start_worker, traces):
    job = jobs.gated.enqueue()
    worker = start_worker(drain_timeout=600)
    traces.wait("gate")
    worker.terminate()
    worker.wait_for("Draining")
    time.sleep(0.05)  # sooner, it would be taken for an echo of the first
    worker.send_signal(signal.SIGINT)
    assert worker.wait(15) == 0
    assert story(app.jobs.get(job)) == ("pending", 0, ["interrupted"])


@pytest.mark.slow
def test_a_signal_among_ticks_leaves_every_cursor_on_its_last_row(start_worker):
    every_second = {"job": "quick", "cron": "* * * * * *", "catch_up": "all"}
    app.schedules.put_many([{"id": f"s{n}", **every_second} for n in range(300)])
    worker = start_worker()
    eventually(lambda: count(app) >= 600)
    worker.terminate()
    assert worker.wait(15) == 0
    newest = {row.schedule_id: row.scheduled_for for row in sorted(rows(app), key=lambda r: r.scheduled_for)}
    cursors = rows(app, motir.ScheduledJobDefinition)
    assert newest == {schedule.id: schedule.last_scheduled_for for schedule in cursors}
    assert count(app, state="running") == 0

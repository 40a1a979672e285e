import pytest

from tests.worker import jobs
from tests.worker.observing import ended, first_run, is_running, story, wait_until_gone

pytestmark = pytest.mark.usefixtures("shared_app")
app = jobs.app


@pytest.mark.slow
def test_a_sync_timeout_kills_the_handler_and_its_subprocesses_but_no_neighbour(start_worker, traces):
    neighbour, job = jobs.gated.enqueue(), jobs.stuck.enqueue()
    start_worker()
    assert ended(app, job) == ("dead", 2, ["timed_out", "timed_out"])
    assert app.jobs.get(job).error == "Timed out after 1 s."
    wait_until_gone(*traces.pids("stuck"), *traces.pids("subprocess"))
    traces.open()
    assert ended(app, neighbour) == ("succeeded", 1, ["succeeded"])


def test_an_async_timeout_cancels_the_handler_and_spares_its_process(start_worker, traces):
    job = jobs.stuck_async.enqueue()
    start_worker()
    run = first_run(app, job)
    assert run.status == "timed_out"
    assert "await asyncio.sleep(300)" in run.error
    assert [app.jobs.wait(jobs.quick.enqueue(), 20).result] == traces.pids("finally")


def test_an_async_timeout_ends_the_subprocesses_that_it_leaves(start_worker, traces):
    job = jobs.stuck_async.enqueue(subprocess=True)
    start_worker()
    assert first_run(app, job).status == "timed_out"
    wait_until_gone(*traces.pids("subprocess"))


@pytest.mark.slow
def test_async_code_that_cannot_be_cancelled_is_killed_at_no_cost_to_neighbours(start_worker, traces):
    neighbour = jobs.gated.enqueue()
    start_worker()
    (host,) = traces.wait("gate")
    assert first_run(app, jobs.stuck_async.enqueue(blocks=True)).status == "timed_out"
    assert not is_running(host)
    traces.open()
    assert ended(app, neighbour) == ("succeeded", 1, ["interrupted", "succeeded"])
    assert app.jobs.get(neighbour).runs[0].error == "Its process was killed to stop another job."


def test_cancel_stops_sync_code_and_its_subprocesses(start_worker, traces):
    job = jobs.gated.enqueue(subprocess=True)
    start_worker()
    hosts = traces.wait("gate")
    assert app.jobs.cancel(job) == 1
    assert ended(app, job) == ("cancelled", 1, ["cancelled"])
    wait_until_gone(*hosts, *traces.pids("subprocess"))


def test_a_cancelled_pending_job_never_starts(start_worker):
    job, after = jobs.quick.enqueue(), jobs.quick.enqueue()
    app.jobs.cancel(job)
    start_worker()
    app.jobs.wait(after, 20)
    assert story(app.jobs.get(job)) == ("cancelled", 0, [])

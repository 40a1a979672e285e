"""Several real workers on one schedule."""

import glob
import itertools
import signal

import pytest

import motir
from motir.models import ScheduledJobDefinition
from tests.support.apps import rows
from tests.support.waiting import eventually
from tests.worker.observing import count

pytestmark = pytest.mark.slow

SOURCE = """
    import motir

    app = motir.App(routing=motir.route_all)
    app.job("beat", cron="{}", catch_up="all")(lambda: None)
"""


def more_fires(app, number):
    target = count(app, state="succeeded") + number
    eventually(lambda: count(app, state="succeeded") >= target, 40, interval=0.1)


def stop(*workers):
    for worker in workers:
        worker.send_signal(signal.SIGTERM)
    assert [worker.wait(30) for worker in workers] == [0] * len(workers)


def assert_one_run_each_second(app):
    fires = sorted(row.scheduled_for for row in rows(app))
    assert {(later - fire).total_seconds() for fire, later in itertools.pairwise(fires)} == {1}
    runs = rows(app, motir.JobRun)
    assert len({run.job_queue_id for run in runs}) == len(runs) == count(app, state="succeeded")
    assert all(row.created_at >= row.scheduled_for for row in rows(app))


def test_eight_workers_that_start_together_run_each_fire_once(app, spawn, write_module):
    write_module(SOURCE.format("* * * * * *"))
    workers = [spawn("worker", "jobs.py") for _ in range(8)]
    for worker in workers:
        worker.wait_for(" started: ", 90)
    more_fires(app, 3)
    stop(*workers)
    assert_one_run_each_second(app)
    assert not [worker.output for worker in workers if "ERROR" in worker.output]


def test_an_old_worker_that_restarts_keeps_the_new_schedule_until_the_rollback(app, spawn, write_module):
    old, new = "*/2 * * * * *", "1-59/2 * * * * *"
    write_module(SOURCE.format(old), "v1.py")
    write_module(SOURCE.format(new), "v2.py")

    def start(version):
        return spawn("worker", version, "--lease=3").wait_for(" started: ")

    def parity_of_next_fire():
        more_fires(app, 1)
        return rows(app)[-1].scheduled_for.second % 2

    first, second = start("v1.py"), start("v2.py")
    stop(first)
    start("v1.py")
    assert parity_of_next_fire() == 1
    stop(second)
    eventually(lambda: rows(app, ScheduledJobDefinition)[0].cron == old)
    eventually(lambda: parity_of_next_fire() == 0)


def test_a_worker_whose_clock_is_ahead_and_then_set_back_does_no_harm(app, spawn, write_module):
    if not (libraries := glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")):
        pytest.skip("libfaketime is not installed")
    write_module(SOURCE.format("* * * * * *"))
    offset = write_module("+10m", "offset")
    wrong_clock = {
        "LD_PRELOAD": libraries[0],
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
    wrong = spawn("worker", "jobs.py", "--lease=3", env=wrong_clock).wait_for(" started: ")
    more_fires(app, 2)
    right = spawn("worker", "jobs.py", "--lease=3").wait_for(" started: ")
    write_module("-10m", "next").replace(offset)
    more_fires(app, 3)
    stop(right)
    more_fires(app, 2)
    lines = wrong.output.splitlines()
    assert lines[-1] < lines[0]  # its log's time did go back
    wrong.terminate()
    wrong.wait(30)  # with any code: under libfaketime `time.sleep` fails, and waiting for a child uses it
    assert_one_run_each_second(app)

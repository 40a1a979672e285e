import sys

import pytest
from sqlalchemy import delete, select

from motir import JobQueue, JobRun
from soak import journal
from soak.app import fire, gated, quick
from soak.audit import audit, growth
from soak.faults import FAULTS
from soak.fleet import CONCURRENCY
from soak.rig import running_rig
from soak.run import soak

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")]


@pytest.mark.timeout(400)
def test_a_minute_of_faults_breaks_no_guarantee():
    report = soak(minutes=1, seed=1)

    assert report.violations == []
    assert set(report.faults) == {fault.__name__ for fault in FAULTS}
    assert report.faults.total() * 15 >= 200
    assert len(report.evidence.acknowledged) * 15 >= 100_000
    assert {run.status for run in report.evidence.runs} >= {"succeeded", "failed", "timed_out", "lost"}
    assert report.largest_claim > CONCURRENCY
    assert growth(report.evidence.workers[0].memory) is not None


def test_the_audit_misses_no_removed_row():
    with running_rig(workers=1) as rig:
        first, second = (quick.enqueue(n=n).id for n in range(2))
        rig.acknowledged += [(first, 0), (second, 1)]
        fires = select(JobQueue.id).where(JobQueue.schedule_id == fire.id).order_by(JobQueue.scheduled_for)
        rig.fleet.require("three fires", lambda: len(rig.execute(fires)) >= 3)
        rig.finish()
        assert audit(rig.evidence()) == []

        middle = rig.execute(fires)[1].id
        removal = delete(JobQueue).where(JobQueue.id.in_([first, middle]))
        instant = rig.evidence().jobs[middle].scheduled_for
        rig.execute(removal.returning(JobQueue.id))
        rig.execute(delete(JobRun).where(JobRun.job_queue_id == second).returning(JobRun.id))

        assert set(audit(rig.evidence())) == {
            f"Schedule fire has 0 rows for the fire at {instant.timestamp():.0f}.",
            f"Job {middle} ran, and has no row.",
            f"Job {first} was acknowledged, and has no row.",
            f"Job {first} ran, and has no row.",
            f"Job {second} succeeded, but its ledger says [].",
            f"Job {second} has 1 executions of attempt 1 that no ledger row explains.",
        }


def test_the_audit_fails_without_fencing(tmp_path):
    id, violations = audit_a_late_success("soak.unfenced", tmp_path / "gate")
    assert f"Job {id} has 2 successes." in violations


def test_with_fencing_the_same_late_success_passes(tmp_path):
    _, violations = audit_a_late_success("soak.app", tmp_path / "gate")
    assert violations == []


def audit_a_late_success(worker_app, gate):
    """A job finishes under a frozen worker, which wakes after another worker has also finished it."""
    with running_rig(workers=2, worker_app=worker_app) as rig:
        id = gated.enqueue(gate=str(gate)).id
        state = select(JobQueue.state).where(JobQueue.id == id)

        def executions():
            return [execution for execution in journal.read(rig.journal) if execution.id == id]

        rig.fleet.require("the job to start", executions)
        holder = next(w for w in rig.fleet.workers if w.process.pid == executions()[0].worker_pid)
        holder.freeze()
        gate.touch()
        rig.fleet.require("the other worker's success", lambda: rig.execute(state)[0].state == "succeeded")
        assert [execution.ending for execution in executions()] == ["returned", "returned"]
        holder.thaw()
        rig.finish()
        return id, audit(rig.evidence())

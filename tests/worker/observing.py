"""What the tests can see of handlers, processes and the ledger."""

import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import func, select

import motir
from motir.models import WorkerLease
from tests.support.apps import rows
from tests.support.waiting import eventually


class Traces:
    """The test's side of `jobs.mark` and `jobs.wait_at`."""

    def __init__(self, directory):
        self._directory = directory

    def pids(self, name):
        path = self._directory / f"{name}.marks"
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def wait(self, name, count=1):
        eventually(lambda: len(self.pids(name)) >= count, 40)
        return self.pids(name)

    def open(self, gate="gate"):
        (self._directory / f"{gate}.open").touch()


def _stat(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return ["X", "0"]


def is_running(pid):
    return _stat(pid)[0] not in "ZX"


def wait_until_gone(*pids):
    assert pids
    eventually(lambda: not any(map(is_running, pids)))


def children(parent):
    return [int(p.name) for p in Path("/proc").glob("[0-9]*") if int(_stat(p.name)[1]) == parent]


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def story(job):
    """A job's state, the attempts that it has used, and how each run ended."""
    return job.state, job.attempts, [run.status for run in job.runs]


def ended(app, job):
    return story(app.jobs.wait(job, 40))


def first_run(app, job):
    return eventually(lambda: app.jobs.get(job).runs)[0]


def count(app, **equal):
    with app.session() as session:
        return session.scalar(select(func.count()).select_from(motir.JobQueue).filter_by(**equal))


def wait_for_all(app):
    eventually(lambda: not count(app, state="pending") + count(app, state="running"), 90, interval=0.1)


def wait_for_renewals(app, seconds):
    """Until every worker has been renewing its lease for that much longer."""
    since = app.clock.now()
    eventually(lambda: all((w.renewed_at - since).total_seconds() > seconds for w in rows(app, WorkerLease)))


def let_lapse(lease):
    """For an outage, whose length is the condition."""
    time.sleep(lease * 1.3)

"""Limits under three real workers, judged from what the handlers record for themselves."""

import time
from collections import defaultdict
from typing import NamedTuple

import pytest

from tests.support.waiting import eventually
from tests.worker.observing import Traces, count, wait_for_all, wait_until_gone

pytestmark = pytest.mark.slow

CONCURRENCY, RATE, PERIOD = 3, 10, 1.0
# A handler reads the clock a moment after its start, and a busy machine stretches that moment.
JITTER = 0.25
TENANTS = "abc"
LIMITS = {
    "few": {"concurrency": CONCURRENCY},
    "few_each": {"concurrency": CONCURRENCY, "limit_key": "tenant"},
    "paced": {"rate": (RATE, PERIOD)},
    "paced_each": {"rate": (RATE, PERIOD), "limit_key": "tenant"},
    "free": {},
}
JOBS = f"""
    import os, time, motir
    app = motir.App(require_schedules=False)

    def record(name, *values):
        with open(name, "a") as file:
            file.write(" ".join(map(str, values)) + "\\n")

    app.on_startup(lambda: record("startup.marks", os.getpid()))

    def handler(tenant: str, seconds: float = 0, hang: bool = False):
        run = motir.current_run()
        who = run.job_id, tenant, run.id, os.getpid(), os.getppid()
        record("runs", *who, time.monotonic())
        while hang and not os.path.exists("gate.open"):
            time.sleep(0.02)
        time.sleep(seconds)
        record("runs", *who, time.monotonic())

    for id, limits in {LIMITS!r}.items():
        app.job(id, backoff=0, **limits)(handler)
"""


class Span(NamedTuple):
    job_id: str
    tenant: str
    id: int
    pid: int
    worker: int
    start: float
    end: float | None = None


class Fleet:
    def __init__(self, app, spawn, directory):
        self.jobs = {id: app.job(id, **limits)(lambda **_: None) for id, limits in LIMITS.items()}
        self.traces, self._runs = Traces(directory), directory / "runs"
        self._runs.touch()
        options = ["--processes", 1, "--concurrency", 20, "--lease", 3, "--poll-interval", 0.1]
        self.workers = [spawn("worker", "jobs:app", *options) for _ in range(3)]
        self.traces.wait("startup", 3)

    def enqueue(self, job_id, each, tenants=TENANTS, **arguments):
        batch = [{"tenant": tenant, **arguments} for tenant in tenants] * each
        return {queued.id for queued in self.jobs[job_id].enqueue_many(batch)}

    def load(self, seconds):
        """Enough of each job to keep it at its limit for about that long."""
        return {
            *self.enqueue("few", 10 * seconds, seconds=0.05),
            *self.enqueue("few_each", 30 * seconds, seconds=0.05),
            *self.enqueue("paced", RATE * seconds // len(TENANTS)),
            *self.enqueue("paced_each", RATE * seconds),
            *self.enqueue("free", 100 * seconds),
        }

    def spans(self):
        times = defaultdict(list)
        for line in self._runs.read_text().split("\n")[:-1]:
            job_id, tenant, *numbers, time = line.split()
            times[job_id, tenant, *map(int, numbers)].append(float(time))
        return [Span(*who, *when) for who, when in times.items()]


@pytest.fixture
def fleet(app, spawn, write_module, tmp_path):
    write_module(JOBS)
    return Fleet(app, spawn, tmp_path)


def most_at_once(spans):
    return max(sum(other.start <= span.start < other.end for other in spans) for span in spans)


def most_in_a_period(spans):
    return max(sum(0 <= other.start - span.start < PERIOD - JITTER for other in spans) for span in spans)


def assert_limits_held(spans):
    for job_id, most, limit in (("few", most_at_once, CONCURRENCY), ("paced", most_in_a_period, RATE)):
        assert most([span for span in spans if span.job_id == job_id]) == limit
        keyed = [span for span in spans if span.job_id == f"{job_id}_each"]
        for tenant in TENANTS:
            assert most([span for span in keyed if span.tenant == tenant]) == limit
        assert most(keyed) > limit


def test_limits_hold_under_load(app, fleet):
    ids = fleet.load(4)
    wait_for_all(app)
    spans = fleet.spans()
    assert sorted(span.id for span in spans) == sorted(ids)
    assert len({span.worker for span in spans if span.job_id != "free"}) == 3
    assert_limits_held(spans)


def test_limits_hold_through_a_kill_and_its_places_come_back(app, fleet):
    def hanging():
        return [span for span in fleet.spans() if span.id in hung]

    hung = {id for job_id in LIMITS for id in fleet.enqueue(job_id, CONCURRENCY, "a", hang=True)}
    eventually(lambda: len(hanging()) == len(hung))
    ids = hung | fleet.load(6)
    eventually(lambda: count(app, job_id="paced", state="succeeded") > RATE)

    victim = next(span.worker for span in hanging() if span.job_id == "few")
    next(worker for worker in fleet.workers if worker.pid == victim).kill()
    wait_until_gone(*{span.pid for span in hanging() if span.worker == victim})
    gone_at = time.monotonic()
    fleet.traces.open()
    wait_for_all(app)

    spans = fleet.spans()
    assert {span.id for span in spans if span.end} == ids
    assert {span.worker for span in spans if not span.end} == {victim}
    assert_limits_held([span._replace(end=span.end or gone_at) for span in spans])
    after = [span for span in spans if span.job_id == "few" and span.start > gone_at]
    assert most_at_once(after) == CONCURRENCY

"""One client that enqueues as fast as it can, each call committed, with no worker running."""

import itertools
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.contenders import Queue
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target
from benchmarks.scenarios.drain import PEERS, RATE
from benchmarks.workload import Workload


def enqueue(bench: Bench, queue: Queue, *, size: int, calls: int) -> Reading:
    calls = bench.scaled(calls)
    marks = []

    def timed() -> Iterator[int]:
        # The first call connects and compiles.
        yield size
        marks.append(time.perf_counter())
        yield from itertools.repeat(size, calls)
        marks.append(time.perf_counter())

    with bench.server.database(queue) as database:
        queue.enqueue(database.url, Workload(), timed())
    began, ended = marks
    return Reading({RATE: size * calls / (ended - began)}, f"{calls:,} calls")


SCENARIOS = [
    Scenario(
        "enqueue-bulk",
        "Bulk enqueue, 1,000 a call",
        [
            Entry(who, who, partial(enqueue, size=1_000, calls=calls))
            for who, calls in {"motir": 50, "pgqueuer": 50, "procrastinate": 10}.items()
        ],
        [Target(RATE, ">=", 3, PEERS)],
    ),
    Scenario(
        "enqueue-single",
        "Single enqueue, committed",
        [Entry(who, who, partial(enqueue, size=1, calls=2_000)) for who in ("motir", *PEERS, "insert")],
        [Target(RATE, ">", 1, PEERS), Target(RATE, ">=", 0.8, ("insert",))],
    ),
]

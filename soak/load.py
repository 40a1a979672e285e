"""The seeded stream of jobs."""

import itertools
import math
import threading
import time
from collections.abc import Iterator
from random import Random
from typing import Any

from motir.app.job import Job
from motir.domain.errors import DatabaseUnavailable
from soak import app

STEP = 0.25
BURST = 320
BURST_EVERY = 4.0

Batch = tuple[Job, list[dict[str, Any]]]


def produce(
    seconds: float, random: Random, acknowledged: list[tuple[int, int]], stop: threading.Event
) -> None:
    """An outage delays batches and drops none. One whose answer was lost is sent again, as new jobs."""
    began, serial = time.monotonic(), itertools.count()
    for step in range(math.ceil(seconds / STEP)):
        if stop.wait(began + step * STEP - time.monotonic()):
            return
        for job, batch in _batches(step, random):
            while not stop.is_set():
                numbered = [arguments | {"n": next(serial)} for arguments in batch]
                try:
                    results = job.enqueue_many(numbered)
                except DatabaseUnavailable:
                    stop.wait(0.1)
                else:
                    acknowledged += [(row.id, sent["n"]) for row, sent in zip(results, numbered, strict=True)]
                    break


def _batches(step: int, random: Random) -> Iterator[Batch]:
    yield app.quick, [{}] * 6
    yield app.quick_async, [{}] * 6
    # Up to three failures, so that some of these use up their attempts.
    yield app.failing, [{"failures": random.randint(1, 3)}]
    yield app.limited, [{}] * random.choice([1, 1, 1, 4])
    # Enough of these that a fault nearly always finds some running.
    yield app.slow, [{"seconds": random.uniform(0.1, 3)} for _ in range(2)]
    if step % 2:
        yield app.once, [{"seconds": random.uniform(0, 1.5)}]
    if step % 4 == 0:
        yield random.choice([app.timed, app.timed_async]), [{"hangs": random.random() < 0.4}]
    if step * STEP % BURST_EVERY == 0:
        # A backlog of short jobs is what makes workers claim beyond their free slots.
        yield random.choice([app.quick, app.quick_async]), [{}] * BURST

"""How long an idle worker takes to start a handler."""

import random
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.contenders import Contender, Queue
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target, percentile
from benchmarks.scenarios.drain import PEERS
from benchmarks.workers import idling
from benchmarks.workload import Workload

WARM_UP_JOBS = 5
# Long enough for a worker to go back to sleep, and uneven so as not to fall in step with its timers.
PAUSE_SECONDS = (0.015, 0.025)


def after_enqueue(bench: Bench, queue: Queue) -> Reading:
    jobs = bench.scaled(200, at_least=10)
    sent = []

    def paced() -> Iterator[int]:
        pauses = random.Random(0)
        for _ in range(WARM_UP_JOBS + jobs):
            sent.append(time.time())
            yield 1
            time.sleep(pauses.uniform(*PAUSE_SECONDS))

    with bench.server.database(queue) as database, idling(queue, database.url, Workload()) as workers:
        queue.enqueue(database.url, Workload(), paced())
        workers.wait_for_starts(1 + len(sent))
        starts = workers.starts.since(sent[0])
    delays = [1000 * (start - call) for call, start in zip(sent, starts, strict=True)][WARM_UP_JOBS:]
    return Reading({"p50 ms": percentile(delays, 50), "p99 ms": percentile(delays, 99)}, f"{jobs} jobs")


def after_fire(bench: Bench, contender: Contender, *, fires: int, period: int) -> Reading:
    fires = bench.scaled(fires, at_least=2)
    workload = Workload(schedules=1, period=period)
    with bench.server.database(contender) as database, idling(contender, database.url, workload) as workers:
        # Just before a fire, when the one before it has had all its time.
        time.sleep(period - (time.time() + 0.1) % period)
        began = time.time()
        workers.wait_until(lambda: len(workers.starts.since(began)) >= fires, f"{fires} fires started", 0.1)
        starts = workers.starts.since(began)[:fires]
    first_fire = (began // period + 1) * period
    delays = [1000 * (start - first_fire - number * period) for number, start in enumerate(starts)]
    return Reading({"p50 ms": percentile(delays, 50), "worst ms": max(delays)}, f"{fires} fires")


SCENARIOS = [
    Scenario(
        "latency",
        "From the call to enqueue until the handler starts, idle worker",
        [Entry(who, who, after_enqueue) for who in ("motir", *PEERS, "listen")],
        [Target("p50 ms", "<=", 0.5, PEERS), Target("p99 ms", "<=", 0.5, PEERS)],
    ),
    Scenario(
        "fire-latency",
        "From a fire instant until the handler starts, one schedule",
        [
            Entry("motir", "motir", partial(after_fire, fires=10, period=1)),
            # PgQueuer wakes a second after each fire, so it cannot keep a shorter period.
            *(
                Entry(who, who, partial(after_fire, fires=3, period=2), first_round_only=True)
                for who in (*PEERS, "apscheduler")
            ),
        ],
        # Of up to 100 fires, the 99th percentile is no more than the worst.
        [Target("worst ms", "<", 25, highest=True)],
    ),
]

"""Many schedules on one instant, from that instant until the last handler starts."""

import math
import time
from functools import partial

from benchmarks.contenders import Contender
from benchmarks.errors import BenchmarkError
from benchmarks.scenario import Bench, Entry, Reading, Scenario, Target
from benchmarks.workers import Workers, idling
from benchmarks.workload import Workload

PEER_CAP_SECONDS = 20
MARGIN_SECONDS = 0.3
TRIES = 3


def burst(
    bench: Bench,
    contender: Contender,
    *,
    schedules: int,
    setup_seconds: float,
    mixed: bool = False,
    cap: float = math.inf,
) -> Reading:
    """The instant is in the expressions, so it is chosen before the set-up, by how long that last took."""
    schedules = bench.scaled(schedules)
    key = (contender, schedules, mixed)
    for _ in range(TRIES):
        with bench.server.database(contender) as database:
            began = time.time()
            lead = bench.memory.get(key, 1.5 + setup_seconds * bench.scale)
            instant = math.ceil(began + lead + MARGIN_SECONDS)
            workload = Workload(schedules=schedules, instant=instant, mixed_schedules=mixed)
            with idling(contender, database.url, workload) as workers:
                bench.memory[key] = 1.25 * (time.time() - began)
                if time.time() < instant - MARGIN_SECONDS:
                    return _last_start(workers, instant, schedules, cap)
    raise BenchmarkError(f"The schedules were not ready before their instant, in {TRIES} tries.")


def _last_start(workers: Workers, instant: int, schedules: int, cap: float) -> Reading:
    before = len(workers.starts)
    workers.wait_until(
        lambda: len(workers.starts) - before >= schedules or time.time() > instant + cap,
        f"{schedules:,} fires started",
        0.05,
    )
    starts = workers.starts.since(instant)
    if len(starts) >= schedules:
        return Reading({"s": starts[schedules - 1] - instant}, f"{schedules:,} schedules")
    if time.time() < instant + cap:
        raise BenchmarkError(f"{schedules - len(starts):,} handlers started before their instant.")
    return Reading({"s": cap}, f"stopped with {len(starts):,} of {schedules:,} started", capped=True)


def _peer(name: str, setup_seconds: float, first_round_only: bool = False) -> Entry:
    measure = partial(burst, schedules=10_000, setup_seconds=setup_seconds, cap=PEER_CAP_SECONDS)
    return Entry(name, name, measure, first_round_only)


_ten_thousand = partial(burst, schedules=10_000, setup_seconds=0.5)

SCENARIOS = [
    Scenario(
        "fires-10k",
        "10,000 schedules on one instant, until the last handler starts",
        [
            Entry("motir", "motir", _ten_thousand),
            _peer("pgqueuer", 2),
            _peer("procrastinate", 1, first_round_only=True),
            _peer("apscheduler", 7),
        ],
        [Target("s", "<=", 0.1, ("pgqueuer", "procrastinate", "apscheduler"))],
    ),
    Scenario(
        "fires-100k",
        "100,000 schedules on one instant, in mixed expressions and zones",
        [
            Entry("100k-mixed", "motir", partial(burst, schedules=100_000, setup_seconds=6, mixed=True)),
            Entry("10k", "motir", _ten_thousand),
        ],
        [Target("s", "<=", 12, ("10k",))],
    ),
]

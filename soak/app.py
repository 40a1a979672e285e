"""The jobs that the workers run. `n` is the producer's serial number, by which the audit knows a row."""

import asyncio
import time
from pathlib import Path

import motir
from soak.journal import recorded

EVERY_SECOND = {"cron": "* * * * * *", "catch_up": "all"}
LIMIT = 2
TIMEOUT = 0.5

app = motir.App(routing=motir.route_all)


@app.job("fire", **EVERY_SECOND)
def fire() -> str:
    with recorded() as name:
        return name


@app.job("fire.in_turn", **EVERY_SECOND, overlap="queue")
def fire_in_turn() -> str:
    with recorded() as name:
        time.sleep(0.05)
        return name


@app.job("tenant")
async def tenant() -> str:
    """For the schedules that are put at run time."""
    with recorded() as name:
        return name


@app.job("quick", max_attempts=5)
def quick(n: int) -> None:
    with recorded():
        pass


@app.job("quick.async", max_attempts=5)
async def quick_async(n: int) -> str:
    with recorded() as name:
        await asyncio.sleep(0)
        return name


@app.job("slow")
def slow(n: int, seconds: float) -> str:
    with recorded() as name:
        time.sleep(seconds)
        return name


@app.job("failing", backoff=0.1)
def failing(n: int, failures: int) -> str:
    with recorded() as name:
        if motir.current_run().attempt <= failures:
            raise RuntimeError("This attempt was told to fail.")
        return name


@app.job("timed", timeout=TIMEOUT, backoff=0.1)
def timed(n: int, hangs: bool) -> str:
    with recorded() as name:
        time.sleep(_hang(hangs))
        return name


@app.job("timed.async", timeout=TIMEOUT, backoff=0.1)
async def timed_async(n: int, hangs: bool) -> str:
    with recorded() as name:
        await asyncio.sleep(_hang(hangs))
        return name


@app.job("once", max_attempts=1)
def once(n: int, seconds: float) -> str:
    with recorded() as name:
        time.sleep(seconds)
        return name


@app.job("limited", concurrency=LIMIT)
async def limited(n: int) -> str:
    with recorded() as name:
        await asyncio.sleep(0.05)
        return name


@app.job("gated")
def gated(gate: str) -> str:
    """Runs until the file exists, so that a scripted fault is sure to find it running."""
    with recorded() as name:
        while not Path(gate).exists():
            time.sleep(0.01)
        return name


def _hang(hangs: bool) -> float:
    return 3600 if hangs and motir.current_run().attempt == 1 else 0

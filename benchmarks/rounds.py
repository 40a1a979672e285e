"""Runs one scenario: every entry once in each round, in an order that rotates."""

import os
import platform
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import metadata
from typing import Any

import psutil

from benchmarks.contenders import load
from benchmarks.database import Server
from benchmarks.report import number
from benchmarks.results import Result
from benchmarks.scenario import Bench, Entry, Scenario

PACKAGES = ("motir", "SQLAlchemy", "pgqueuer", "asyncpg", "uvloop", "procrastinate", "APScheduler")


def describe_setting(server: Server, scale: float) -> dict[str, Any]:
    setting = {
        "scale": scale,
        "cores": os.cpu_count(),
        "memory GiB": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        "PostgreSQL": server.execute("SHOW server_version"),
        "shared_buffers": server.execute("SHOW shared_buffers"),
    }
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            setting[package] = metadata.version(package)
    return setting


def run_rounds(
    scenario: Scenario, entries: Sequence[Entry], server: Server, rounds: int, scale: float
) -> Iterator[Result]:
    """Yields the result so far after each measurement. An entry that fails sits out the later rounds."""
    readings = {entry.name: [] for entry in scenario.entries}
    setting = describe_setting(server, scale)
    result = Result(scenario.title, setting, scenario.targets, scenario.first_is_baseline, readings)
    began = time.monotonic()
    with ExitStack() as kept:
        bench = Bench(server, scale, kept)
        for index in range(rounds):
            due = [e for e in entries if e.name not in result.errors and not (index and e.first_round_only)]
            for position in range(len(due)):
                entry = due[(index + position) % len(due)]
                outcome = _measure(entry, bench, result)
                print(f"{scenario.name} {index + 1}/{rounds} {entry.name}: {outcome}", file=sys.stderr)
                result.wall_seconds = time.monotonic() - began
                yield result


def _measure(entry: Entry, bench: Bench, result: Result) -> str:
    try:
        reading = entry.measure(bench, load(entry.contender))
    except Exception as error:  # One broken entry must not cost the rest of a long run.
        result.errors[entry.name] = f"{type(error).__name__}: {error}"
        return "failed"
    result.readings[entry.name].append(reading)
    bound = "≥" if reading.capped else ""
    return ", ".join(f"{bound}{number(value)} {metric}" for metric, value in reading.values.items())

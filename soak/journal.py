"""The handlers' own record of what ran, in a file that no database fault can touch."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import motir

JOURNAL_VARIABLE = "SOAK_JOURNAL"


@dataclass(slots=True)
class Execution:
    """One call of a handler. `ending` is "returned", "raised", or None if its process died first."""

    name: str
    id: int
    attempt: int
    worker_pid: int
    started: float
    ending: str | None = None
    finished: float | None = None


@contextmanager
def recorded() -> Iterator[str]:
    """Yields a name that no other execution has."""
    run, name = motir.current_run(), secrets.token_hex(8)
    _write("started", name, run.id, run.attempt, os.getppid())
    try:
        yield name
    except BaseException:
        _write("raised", name)
        raise
    _write("returned", name)


def read(path: Path) -> list[Execution]:
    executions: dict[str, Execution] = {}
    for line in path.read_text().split("\n"):
        match line.split():
            case [at, "started", name, id, attempt, worker_pid, "."]:
                executions[name] = Execution(name, int(id), int(attempt), int(worker_pid), float(at))
            case [at, ending, name, "."]:
                executions[name].ending, executions[name].finished = ending, float(at)
    return list(executions.values())


def _write(*words: object) -> None:
    # SIGKILL can cut a write short. The full stop marks a whole line, and the newline guards the next one.
    os.write(_descriptor(), f"\n{time.monotonic()} {' '.join(map(str, words))} .".encode())


@cache
def _descriptor() -> int:
    return os.open(os.environ[JOURNAL_VARIABLE], os.O_WRONLY | os.O_APPEND)

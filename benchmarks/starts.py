"""When each handler started: the one thing that every contender's handlers do.

Each process writes to a memory-mapped file of its own, so noting a start takes no lock and no system
call, and the harness follows progress without asking the database.
"""

import itertools
import mmap
import os
import time
from bisect import bisect_left
from pathlib import Path

VARIABLE = "BENCHMARK_STARTS"
FILE_BYTES = 8 * 4_000_000


def _map(path: Path) -> "memoryview[float]":
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")


class Recorder:
    """The handlers' side. It does nothing in a process that the harness did not start as a worker."""

    def __init__(self) -> None:
        if VARIABLE in os.environ:
            self._open()
            os.register_at_fork(after_in_child=self._open)

    def _open(self) -> None:
        # Renamed once it has its size, so that the harness never maps an empty file.
        draft = Path(os.environ[VARIABLE], f"{os.getpid()}.new")
        with draft.open("wb") as file:
            file.truncate(FILE_BYTES)
        self._times = _map(draft.rename(draft.with_suffix(".starts")))
        self._positions = itertools.count()

    def record(self) -> None:
        self._times[next(self._positions)] = time.time()


record_start = Recorder().record


class Starts:
    """The harness's side."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._maps: dict[str, memoryview[float]] = {}

    def __len__(self) -> int:
        return sum(len(times) for times in self._written())

    def since(self, instant: float = 0) -> list[float]:
        """The starts after that Unix time, in order."""
        return sorted(start for times in self._written() for start in times if start > instant)

    def _written(self) -> list["memoryview[float]"]:
        for name in os.listdir(self._directory):
            if name.endswith(".starts") and name not in self._maps:
                self._maps[name] = _map(self._directory / name)
        return [
            times[: bisect_left(times, True, key=lambda start: not start)] for times in self._maps.values()
        ]

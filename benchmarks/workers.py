"""A contender's worker processes, and waiting on what they do."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import starts
from benchmarks.contenders import Contender
from benchmarks.errors import BenchmarkError
from benchmarks.workload import Workload

ROOT = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 120
QUIET_SECONDS = 0.25


class Workers:
    def __init__(self, directory: Path) -> None:
        self.starts = starts.Starts(directory)
        self._directory = directory
        self._log = directory / "output.log"
        self._parents: list[psutil.Popen] = []

    def launch(self, command: list[str], environment: dict[str, str]) -> None:
        environment = os.environ | environment | {starts.VARIABLE: str(self._directory)}
        with self._log.open("ab") as log:
            self._parents.append(
                psutil.Popen(
                    command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            )

    def kill(self) -> None:
        """A graceful stop would wait for a capped peer's backlog, and is not what is measured."""
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for parent in self._parents:
            parent.wait()

    def cpu_seconds(self) -> float:
        """Used so far by the workers and their children."""
        total = 0.0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                total += used.user + used.system + used.children_user + used.children_system
        return total

    def wait_until(self, condition: Callable[[], bool], what: str, interval: float = 0.01) -> float:
        """Returns the time at which the check that passed began, so its own cost is not counted."""
        deadline = time.time() + PATIENCE_SECONDS
        while (now := time.time()) < deadline:
            if condition():
                return now
            if any(parent.poll() is not None for parent in self._parents):
                raise self._failure(f"A worker exited before {what}.")
            time.sleep(interval)
        raise self._failure(f"{PATIENCE_SECONDS} s passed before {what}.")

    def wait_for_starts(self, count: int) -> None:
        self.wait_until(lambda: len(self.starts) >= count, f"{count:,} handlers started")

    def wait_until_quiet(self) -> None:
        def quiet() -> bool:
            before = self.cpu_seconds()
            time.sleep(QUIET_SECONDS)
            return self.cpu_seconds() - before < 0.1 * QUIET_SECONDS

        self.wait_until(quiet, "the workers went idle")

    def _processes(self) -> list[psutil.Process]:
        found = []
        for parent in self._parents:
            with suppress(psutil.NoSuchProcess):
                found += [parent, *parent.children(recursive=True)]
        return found

    def _failure(self, cause: str) -> BenchmarkError:
        output = self._log.read_text(errors="replace")[-3000:]
        return BenchmarkError(f"{cause} {len(self.starts):,} handlers had started. Last output:\n{output}")


@contextmanager
def running(contender: Contender, url: str, workload: Workload, count: int = 1) -> Iterator[Workers]:
    with tempfile.TemporaryDirectory(prefix="motir-benchmark-") as directory:
        workers = Workers(Path(directory))
        try:
            for _ in range(count):
                workers.launch(contender.command(workload), workload.to_environment() | {"DATABASE_URL": url})
            yield workers
        finally:
            workers.kill()


@contextmanager
def idling(contender: Contender, url: str, workload: Workload) -> Iterator[Workers]:
    """A worker that has its schedules, has run one job to warm up, and has gone quiet."""
    contender.prepare(url, workload)
    with running(contender, url, workload) as workers:
        workers.wait_for_starts(1)
        workers.wait_until_quiet()
        yield workers

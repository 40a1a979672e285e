"""The `motir worker` processes: starting, signalling, replacing and weighing them. Needs Linux's /proc."""

import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

LEASE = 2.0
CONCURRENCY = 10
DRAIN_TIMEOUT = 1.0
PATIENCE = 60.0


class Worker:
    """`memory` holds its resident size in MB, about once a second from the time that it is ready."""

    def __init__(self, app: str, environment: Mapping[str, str], log: Path) -> None:
        self.log = log
        self.memory: list[float] = []
        self.expected_exit: int | None = None
        self.thaw_at: float | None = None
        self._weighed_at = 0.0
        options = [f"--lease={LEASE}", f"--concurrency={CONCURRENCY}", f"--drain-timeout={DRAIN_TIMEOUT}"]
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "motir", "worker", app, *options],
                cwd=Path(__file__).parent.parent,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def ready(self) -> bool:
        return bool(self.memory)

    @property
    def undisturbed(self) -> bool:
        return self.ready and self.expected_exit is None and self.thaw_at is None

    def kill(self) -> None:
        self.expected_exit = -signal.SIGKILL
        self.process.kill()

    def terminate(self) -> None:
        self.expected_exit = 0
        self.process.terminate()

    def freeze(self, seconds: float = math.inf) -> None:
        """Its children run on, and so finish jobs that other workers take over."""
        self.thaw_at = time.monotonic() + seconds
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.thaw_at = None
        self.process.send_signal(signal.SIGCONT)

    def children(self) -> list[int]:
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent = stat.read_bytes().rpartition(b")")[2].split()[:2]
                if int(parent) == self.process.pid and state != b"Z":
                    found.append(int(stat.parent.name))
        return sorted(found)

    def tend(self) -> None:
        now = time.monotonic()
        if self.thaw_at is not None and now >= self.thaw_at:
            self.thaw()
        if now - self._weighed_at >= 1 and (self.ready or " started: " in self.log.read_text()):
            self._weighed_at = now
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            if resident := re.search(r"VmRSS:\s*(\d+)", status):
                self.memory.append(int(resident[1]) * 1024 / 1e6)


class Fleet:
    """`workers` are the current ones, and `everyone` includes those that they replaced."""

    def __init__(self, app: str, environment: Mapping[str, str], logs: Path) -> None:
        self.workers: list[Worker] = []
        self.everyone: list[Worker] = []
        self._app, self._environment, self._logs = app, environment, logs

    def start(self, size: int) -> None:
        self.workers = [self._launch() for _ in range(size)]
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        self.require("every worker to start", lambda: all(worker.ready for worker in self.workers))

    def wait(self, condition: Callable[[], object], seconds: float = PATIENCE) -> bool:
        """Whether the condition came true in time. Meanwhile workers are thawed, weighed and replaced."""
        deadline = time.monotonic() + seconds
        while True:
            for place, worker in enumerate(self.workers):
                if worker.process.poll() is None:
                    worker.tend()
                elif worker.ready:
                    self.workers[place] = self._launch()
                else:
                    raise RuntimeError(f"A worker exited as it started:\n{worker.log.read_text()[-2000:]}")
            if condition():
                return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)

    def require(self, what: str, condition: Callable[[], object]) -> None:
        if not self.wait(condition):
            logs = "\n".join(worker.log.read_text()[-1000:] for worker in self.everyone[-4:])
            raise TimeoutError(f"Waited {PATIENCE:g} s for {what}. The latest workers' logs end:\n{logs}")

    def drain(self) -> None:
        self.require("the faults to pass", lambda: all(worker.undisturbed for worker in self.workers))
        for worker in self.workers:
            worker.terminate()
        for worker in self.workers:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(PATIENCE)

    def close(self) -> None:
        """Children die with their worker."""
        for worker in self.everyone:
            worker.process.kill()
            worker.process.wait()

    def _launch(self) -> Worker:
        worker = Worker(self._app, self._environment, self._logs / f"worker-{len(self.everyone)}.log")
        self.everyone.append(worker)
        return worker

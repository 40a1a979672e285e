"""The worker's handle on a place where handlers run: a child process, or threads of its own."""

import math
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from motir.domain.registry import Registry
from motir.domain.run import Claim
from motir.domain.settlement import Ending
from motir.worker.board import open_board
from motir.worker.channel import Channel
from motir.worker.child import STOP_SIGNALS
from motir.worker.messages import Broken, Hello
from motir.worker.serving import orders_from, serve


class Launch(NamedTuple):
    """A command that calls `run_child`, and the recipe to hand it."""

    command: Sequence[str]
    recipe: bytes


class Host:
    """What the worker knows of a host. Runs are keyed by their cell on the board."""

    can_kill = False

    def __init__(self, sock: socket.socket, *, solo: bool) -> None:
        sock.setblocking(False)
        self.channel = Channel(sock)
        self.solo = solo
        self.ready = False
        self.broken: Broken | None = None
        self.retiring = False
        self.condemned = False  # killed by the worker, to stop a run
        self.exit_by = math.inf
        self.slots = 0
        self.taken = 0
        self.idle_since = time.monotonic()
        self.held: dict[int, Claim] = {}
        self.timeouts: dict[int, float] = {}
        self.stopping: dict[int, tuple[Ending, float]] = {}
        # Runs that were taken back unstarted. Their cells stay reserved until the host says that it knows.
        self.revoked: set[int] = set()
        self.stalled = False

    @property
    def busy(self) -> int:
        """The most that can be running there."""
        return min(len(self.held), self.slots)

    def is_alive(self) -> bool:
        raise NotImplementedError

    def end(self) -> str:
        """Make sure that it is over, and say how it ended."""
        raise NotImplementedError


class ThreadHost(Host):
    """Sync code in it can be asked to stop, but not made to."""

    def __init__(self, registry: Registry, board_fd: int) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours, solo=False)
        board = open_board(board_fd)

        def run() -> None:
            with theirs:
                channel = Channel(theirs)
                serve(registry, channel, orders_from(channel), board)

        self._thread = threading.Thread(target=run, name="motir-host", daemon=True)
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def end(self) -> str:
        return "was left behind"


class ProcessHost(Host):
    """In a session of its own, so that Ctrl-C misses it and one signal ends it with its subprocesses."""

    can_kill = True

    def __init__(self, launch: Launch, board_fd: int, max_memory_mb: int | None, *, solo: bool) -> None:
        ours, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        super().__init__(ours, solo=solo)
        descriptors = (theirs.fileno(), board_fd, lifeline)
        # The child inherits the mask, and lifts it once it has handlers: systemd signals every process.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._process = subprocess.Popen(
                [*launch.command, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
            )
        except OSError:
            ours.close()
            os.close(self._lifeline)
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
            os.close(lifeline)
        self.channel.send(Hello(launch.recipe, max_memory_mb))

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self) -> str:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        os.close(self._lifeline)
        try:
            code = self._process.wait(1)
        except subprocess.TimeoutExpired:
            return "is stuck in the kernel, and will run no more code"
        return (
            f"exited with code {code}"
            if code >= 0
            else f"was killed by signal {-code} ({signal.strsignal(-code)})"
        )

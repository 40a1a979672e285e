"""Keeping hosts alive: starting, recycling and ending them, and reading what they send."""

import logging
import math
import selectors
import socket
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from motir.domain.errors import AppLoadError
from motir.domain.registry import Registry
from motir.worker.board import create_board, open_board
from motir.worker.hosts import Host, Launch, ProcessHost, ThreadHost
from motir.worker.messages import Broken, Exit, Ready, Report
from motir.worker.options import WorkerOptions

log = logging.getLogger("motir.worker")

SHUTDOWN_HOOKS = 5.0
_RESTART_PAUSE = 2.0
_SOLO_IDLE = 120.0
_STARTING_AT_ONCE = 4


class Pool:
    """Shared hosts run many jobs at once. Solo hosts run one, and start when one is needed."""

    def __init__(
        self,
        registry: Registry,
        options: WorkerOptions,
        launch: Launch | None,
        cells: int,
        on_report: Callable[[Host, Report], None],
        on_end: Callable[[Host, str], None],
    ) -> None:
        self.hosts: list[Host] = []
        self.ever_ready = False
        self.failure: AppLoadError | None = None
        self._registry = registry
        self._options = options
        self._launch = launch
        self._on_report = on_report
        self._on_end = on_end
        self._start_after = 0.0
        self._board_file = create_board(cells)
        self.board = open_board(self._board_file.fileno())
        self._selector = selectors.DefaultSelector()
        self._bell, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)

    def wake(self) -> None:
        """End a `wait`, from any thread."""
        with suppress(OSError):
            self._clapper.send(b"!")

    def wait(self, timeout: float) -> None:
        for host in self.hosts:
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if host.channel.unsent else 0)
            self._selector.modify(host.channel.socket, events, host)
        for key, _ in self._selector.select(max(timeout, 0)):
            if key.data is None:
                self._bell.recv(4096)
            else:
                key.data.channel.flush()
                if not self._read(key.data):
                    self.end(key.data)
        now = monotonic()
        # A process that a handler forked can keep a dead host's socket open.
        for host in [host for host in self.hosts if now > host.exit_by or not host.is_alive()]:
            self.end(host)

    def provide(self, solo_wanted: int, *, shared: bool = True) -> None:
        """Retire what is worn out or idle, and start what is missing."""
        now, solos = monotonic(), [host for host in self.hosts if host.solo and not host.retiring]
        for host in solos[1:]:
            host.retiring = host.ready and not host.held and now - host.idle_since > _SOLO_IDLE
        for host in self.hosts:
            if host.retiring and not host.held:
                self._dismiss(host)
        if now < self._start_after or self.failure:
            return
        sharing = sum(not (host.solo or host.retiring) for host in self.hosts)
        starting = sum(not host.ready for host in solos)
        more_solos = min(
            min(solo_wanted, _STARTING_AT_ONCE) - starting, self._options.concurrency - len(solos)
        )
        for solo in [False] * (max(self._options.processes, 1) - sharing) * shared + [True] * more_solos:
            self._start(solo)

    def end(self, host: Host) -> None:
        how = host.end()
        self._read(host, to_the_end=True)
        self._selector.unregister(host.channel.socket)
        host.channel.socket.close()
        self.hosts.remove(host)
        if not host.ready and not host.retiring:
            self._failed_to_start(host.broken or Broken(f"A child process {how} while it started.", True))
        self._on_end(host, how)

    def close(self) -> None:
        """Idle hosts get time for their shutdown hooks. The rest are ended."""
        for host in list(self.hosts):
            host.retiring = True
            if host.can_kill and (host.held or not host.ready):
                self.end(host)
            else:
                self._dismiss(host)
        while self.hosts:
            self.wait(0.05)
        for resource in (self._selector, self._bell, self._clapper, self._board_file):
            resource.close()

    def _start(self, solo: bool) -> None:
        fd = self._board_file.fileno()
        host: Host
        try:
            if self._launch:
                host = ProcessHost(self._launch, fd, self._options.max_memory_mb, solo=solo)
            else:
                host = ThreadHost(self._registry, fd)
        except OSError as error:
            return self._failed_to_start(Broken(f"Cannot start a child process: {error}.", True))
        self.hosts.append(host)
        self._selector.register(host.channel.socket, selectors.EVENT_READ, host)
        return None

    def _failed_to_start(self, broken: Broken) -> None:
        if broken.may_pass and self.ever_ready:
            log.error("%s\nTrying again in %g s.", broken.error, _RESTART_PAUSE)
            self._start_after = monotonic() + _RESTART_PAUSE
        else:
            self.failure = self.failure or AppLoadError(broken.error)

    def _dismiss(self, host: Host) -> None:
        if host.exit_by == math.inf:
            host.exit_by = monotonic() + SHUTDOWN_HOOKS
            host.channel.send(Exit())

    def _read(self, host: Host, *, to_the_end: bool = False) -> bool:
        """False once the host has closed its end."""
        while (messages := host.channel.receive()) is not None:
            for message in messages:
                match message:
                    case Ready():
                        host.ready = self.ever_ready = True
                        host.idle_since = monotonic()
                    case Broken():
                        host.broken = message
                    case Report():
                        host.retiring |= message.spent and host.can_kill
                        self._on_report(host, message)
            if not (to_the_end and host.channel.more):
                return True
        return False

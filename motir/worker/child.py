"""The child process's side of being a host: it outlasts signals to its group, and dies with the worker."""

import fcntl
import io
import os
import signal
import socket
import sys
from collections.abc import Callable

from motir.domain.errors import MotirError
from motir.domain.registry import Registry
from motir.worker.attempt import describe
from motir.worker.board import open_board
from motir.worker.channel import Channel
from motir.worker.messages import Broken, Hello
from motir.worker.serving import orders_from, serve

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_child(load: Callable[[bytes], Registry]) -> None:
    """`load` turns the worker's recipe into the app's registry."""
    channel_fd, board_fd, lifeline_fd = descriptors = [int(fd) for fd in sys.argv[1:]]
    for fd in descriptors:
        os.set_inheritable(fd, False)
    _die_with_worker(lifeline_fd)
    _outlast_stop_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    channel = Channel(socket.socket(fileno=channel_fd))
    orders = orders_from(channel)
    hello = next(orders, None)
    if isinstance(hello, Hello):
        try:
            registry = load(hello.recipe)
        except BaseException as error:
            cause = str(error) if isinstance(error, MotirError) and not error.__cause__ else describe(error)
            channel.send(Broken(f"A child process cannot import the app: {cause}", may_pass=False))
        else:
            _outlast_stop_signals()  # again, in case the app installed handlers of its own
            if serve(registry, channel, orders, open_board(board_fd), hello.max_memory_mb):
                # The worker kills what is left once the channel closes, and `atexit` has yet to run.
                channel.socket.detach()
                return
    os.killpg(0, signal.SIGKILL)


def _die_with_worker(lifeline_fd: int) -> None:
    """Have Linux kill this process group when the worker's end of the pipe closes.

    That needs no Python to run here, so it works while a handler holds the GIL, and takes subprocesses
    along. Elsewhere the closed channel does the same, as soon as it is read.
    """
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline_fd, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline_fd, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline_fd, fcntl.F_SETFL, os.O_ASYNC)


def _outlast_stop_signals() -> None:
    """With a handler that does nothing, since a handler's subprocesses would inherit SIG_IGN."""

    def restore() -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    os.register_at_fork(after_in_child=restore)

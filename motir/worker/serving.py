"""A host's life: start-up hooks, then orders from the worker until it says exit, then shutdown hooks."""

import asyncio
import inspect
import logging
import os
import resource
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from motir.domain.registry import Registry
from motir.domain.settlement import Ending, Outcome
from motir.worker.attempt import describe
from motir.worker.channel import Channel
from motir.worker.messages import Broken, Exit, Message, Ready, Report, Start, Stop
from motir.worker.runner import Runner

log = logging.getLogger("motir.worker")

_STOPPED = (Ending.TIMED_OUT, Ending.CANCELLED, Ending.LOST, Ending.DRAINED)


def orders_from(channel: Channel) -> Iterator[Message]:
    while (messages := channel.receive()) is not None:
        yield from messages


def serve(
    registry: Registry,
    channel: Channel,
    orders: Iterator[Message],
    board: "memoryview[float]",
    max_memory_mb: int | None = None,
) -> bool:
    """Returns True if the worker said exit, and False if it vanished or the host could not start."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=_run_loop, args=[loop], name="motir-async-handlers", daemon=True).start()
    try:
        try:
            for hook in registry.on_startup:
                _call(hook, loop)
        except BaseException as error:
            channel.send(Broken(f"A start-up hook failed: {describe(error)}", may_pass=True))
            return False
        channel.send(Ready())
        reporter = _Reporter(channel, max_memory_mb)
        runner = Runner(registry, board, loop, reporter.add)
        try:
            for order in orders:
                match order:
                    case Start():
                        runner.start(order)
                    case Stop(cell, ending):
                        runner.stop(cell, ending)
                    case Exit():
                        break
            else:
                return False
        finally:
            runner.close()
            reporter.close()
        for hook in reversed(registry.on_shutdown):
            try:
                _call(hook, loop)
            except Exception:
                log.exception("A shutdown hook failed")
        return True
    finally:
        loop.call_soon_threadsafe(loop.stop)


class _Reporter:
    """Sends outcomes from a thread of its own. While handlers keep the GIL busy they pile up into batches."""

    def __init__(self, channel: Channel, max_memory_mb: int | None) -> None:
        self._channel = channel
        self._max_memory_mb = max_memory_mb
        self._ended: deque[tuple[int, Outcome]] = deque()
        self._wanted = threading.Event()
        self._closed = False
        threading.Thread(target=self._send, name="motir-reporter", daemon=True).start()

    def add(self, cell: int, outcome: Outcome) -> None:
        self._ended.append((cell, outcome))
        if not self._wanted.is_set():
            self._wanted.set()

    def close(self) -> None:
        self._closed = True
        self._wanted.set()

    def _send(self) -> None:
        while self._wanted.wait() and not self._closed:
            self._wanted.clear()
            if ended := [self._ended.popleft() for _ in range(len(self._ended))]:
                outcomes = [outcome for _, outcome in ended]
                self._channel.send(Report([cell for cell, _ in ended], outcomes, self._is_spent(outcomes)))
            if self._closed:
                return

    def _is_spent(self, outcomes: list[Outcome]) -> bool:
        if self._max_memory_mb and _peak_memory_mb() > self._max_memory_mb:
            return True
        return any(outcome.ending in _STOPPED for outcome in outcomes) and _has_subprocesses()


def _peak_memory_mb() -> float:
    if sys.platform == "linux":
        # There `ru_maxrss` survives exec, so it would start at the worker's own peak.
        return int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _has_subprocesses() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    except AttributeError:
        pass  # macOS before Python 3.13 cannot tell
    return True


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            log.exception("A task that a handler started tried to exit")
        else:
            return loop.close()


def _call(hook: Callable[[], Any], loop: asyncio.AbstractEventLoop) -> None:
    async def finish(pending: Awaitable[Any]) -> None:
        await pending

    if inspect.isawaitable(result := hook()):
        asyncio.run_coroutine_threadsafe(finish(result), loop).result()

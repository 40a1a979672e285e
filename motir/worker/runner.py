"""Inside a host: runs in order, a bounded number at a time, on threads or an event loop."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from time import monotonic

from motir.domain.registry import Registry
from motir.domain.settlement import Ending, Outcome
from motir.worker.attempt import Attempt
from motir.worker.messages import Start


class _Work:
    __slots__ = ("attempt", "cell", "start_by", "stopped", "task")

    def __init__(self, cell: int, attempt: Attempt, start_by: float) -> None:
        self.cell = cell
        self.attempt = attempt
        self.start_by = start_by
        self.stopped: Ending | None = None
        self.task: asyncio.Task[None] | None = None


class Runner:
    """A lane holds one slot and takes run after run, passing between a thread and the loop as they need.

    Only opening and closing a lane takes the lock. Threads that took it for every run would queue behind
    each other and the GIL, at a context switch a run.
    """

    def __init__(
        self,
        registry: Registry,
        board: "memoryview[float]",
        loop: asyncio.AbstractEventLoop,
        report: Callable[[int, Outcome], None],
    ) -> None:
        self._registry = registry
        self._board = board
        self._loop = loop
        self._report = report
        self._context = contextvars.copy_context()
        self._work: dict[int, _Work] = {}
        self._waiting: deque[_Work] = deque()
        self._for_threads: SimpleQueue[_Work | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._slots = self._lanes = self._idle_threads = 0

    def start(self, batch: Start) -> None:
        for cell, claim in zip(batch.cells, batch.claims, strict=True):
            self._work[cell] = work = _Work(cell, Attempt(self._registry, claim), batch.start_by)
            self._waiting.append(work)
        opened = []
        with self._lock:
            self._slots = batch.slots
            while self._lanes < self._slots and (next_work := self._pop()):
                self._lanes += 1
                opened.append(next_work)
        if on_loop := [work for work in opened if work.attempt.is_async]:
            self._loop.call_soon_threadsafe(self._to_tasks, on_loop)
        for work in opened:
            if not work.attempt.is_async:
                self._to_thread(work)

    def stop(self, cell: int, ending: Ending) -> None:
        """The run ends as `ending`, however its handler returns: it may have given up half way."""
        if work := self._work.get(cell):
            work.stopped = ending
            work.attempt.run.stop_requested = True
            self._loop.call_soon_threadsafe(self._cancel, work)

    def close(self) -> None:
        with self._lock:
            self._slots = 0
        self._for_threads.put(None)

    def _pop(self) -> _Work | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _next(self) -> _Work | None:
        """The calling lane's next run, or None, which closes the lane."""
        if self._lanes <= self._slots and (work := self._pop()):
            return work
        with self._lock:
            if self._lanes <= self._slots and (work := self._pop()):
                return work
            self._lanes -= 1
            return None

    def _begin(self, work: _Work) -> float:
        """The start time, or 0 if the run must not start. The board is written first: see its module."""
        self._board[work.cell] = started = monotonic()
        if work.stopped or monotonic() > work.start_by:
            self._board[work.cell] = started = 0.0
        return started

    def _end(self, work: _Work, outcome: Outcome | None) -> None:
        del self._work[work.cell]
        if outcome is None:
            outcome = Outcome(Ending.UNSTARTED)
        elif work.stopped:
            outcome.ending, outcome.result = work.stopped, None
        self._report(work.cell, outcome)

    def _to_thread(self, work: _Work) -> None:
        with self._lock:
            needs_thread = not self._idle_threads
            self._idle_threads -= not needs_thread
        self._for_threads.put(work)
        if needs_thread:
            threading.Thread(target=self._thread, name="motir-handler", daemon=True).start()

    def _thread(self) -> None:
        while work := self._for_threads.get():
            while work and not work.attempt.is_async:
                started = self._begin(work)
                self._end(work, self._context.copy().run(work.attempt.call, started) if started else None)
                work = self._next()
            if work:
                self._loop.call_soon_threadsafe(self._to_tasks, [work])
            with self._lock:
                self._idle_threads += 1
        self._for_threads.put(None)

    def _to_tasks(self, works: list[_Work]) -> None:
        for work in works:
            self._loop.create_task(self._task(work), context=self._context.copy())

    async def _task(self, work: _Work) -> None:
        work.task = asyncio.current_task()
        started = self._begin(work)
        self._end(work, await work.attempt.call_async(started) if started else None)
        work.task = None
        if following := self._next():
            if following.attempt.is_async:
                self._loop.create_task(self._task(following), context=self._context.copy())
            else:
                self._to_thread(following)

    def _cancel(self, work: _Work) -> None:
        if work.task:
            work.task.cancel()

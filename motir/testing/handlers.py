"""Calling handlers and hooks for a test, which wants to see what they raise."""

import asyncio
import contextvars
import copy
import inspect
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

from motir.domain.registry import Registry
from motir.domain.run import Claim, Run
from motir.domain.settlement import Outcome
from motir.worker.attempt import Attempt


class Handlers(ExitStack):
    """Stands for a worker's process: startup hooks run before its first handler, shutdown hooks on exit.

    Sync code runs on the calling thread. Async code runs on `loop`, which must be another thread's,
    or else on a loop of its own.
    """

    def __init__(self, registry: Registry, loop: asyncio.AbstractEventLoop | None) -> None:
        super().__init__()
        self._registry = copy.copy(registry)
        self._registry.around_run = [self._watch, *registry.around_run]
        self._loop = loop
        # On a thread, because the test's own thread may be running a loop already.
        self._thread = self.enter_context(ThreadPoolExecutor(1, "motir-test-loop"))
        self._runner = asyncio.Runner()
        self.callback(lambda: self._thread.submit(self._runner.close).result())
        self._started = False
        self._raised: BaseException | None = None

    def attempt(self, claim: Claim) -> tuple[Outcome, BaseException | None]:
        """The outcome as a worker would report it, and what the handler raised."""
        if not self._started:
            self._started = True
            self._call_hooks(self._registry.on_startup)
            self.callback(self._call_hooks, self._registry.on_shutdown)
        attempt, self._raised = Attempt(self._registry, claim), None
        if attempt.is_async:
            outcome = self._await(attempt.call_async(monotonic()))
        else:
            outcome = contextvars.copy_context().run(attempt.call, monotonic())
        return outcome, self._raised

    def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        if self._loop:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        return self._thread.submit(self._runner.run, coroutine, context=contextvars.copy_context()).result()

    def _call_hooks(self, hooks: list[Callable[[], Any]]) -> None:
        for hook in hooks:
            if inspect.iscoroutine(result := hook()):
                self._await(result)

    @contextmanager
    def _watch(self, run: Run) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._raised = error
            raise

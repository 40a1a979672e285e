"""One call of a handler, from payload to outcome. Nothing that the handler raises or returns escapes."""

import asyncio
import traceback
from contextlib import ExitStack
from time import monotonic
from types import CoroutineType
from typing import Any

from motir.domain.bounds import storable_text
from motir.domain.clock import optional_seconds
from motir.domain.errors import InvalidPayload
from motir.domain.job_spec import JobSpec
from motir.domain.json_values import to_json
from motir.domain.registry import Registry
from motir.domain.retry import Abort, Retry
from motir.domain.run import RUN, Claim, Run
from motir.domain.settlement import Ending, Outcome


class _Unfit(Exception):
    pass


class Attempt:
    """Call or await it in a context of its own, since it sets `current_run`."""

    __slots__ = ("_claim", "_hooks", "_spec", "is_async", "run")

    def __init__(self, registry: Registry, claim: Claim) -> None:
        self._claim = claim
        self._hooks = registry.around_run
        self._spec = spec = registry.jobs.get(claim.job_id)
        self.is_async = spec is not None and spec.is_async
        self.run = Run(claim, spec.schedule.rules.timezone if spec and spec.schedule else "UTC")

    def call(self, started: float) -> Outcome:
        try:
            spec, kwargs = self._prepare()
            if not self._hooks:
                return _success(_finish(spec.handler(**kwargs)), started)
            with self._around():
                return _success(_finish(spec.handler(**kwargs)), started)
        except BaseException as error:
            return _failure(error, started)

    async def call_async(self, started: float) -> Outcome:
        try:
            spec, kwargs = self._prepare()
            if not self._hooks:
                return _success(await spec.handler(**kwargs), started)
            with self._around():
                return _success(await spec.handler(**kwargs), started)
        except BaseException as error:
            return _failure(error, started)

    def _prepare(self) -> tuple[JobSpec, dict[str, Any]]:
        RUN.set(self.run)
        if self._spec is None:
            raise _Unfit(
                f"The code on disk no longer declares job {self._claim.job_id!r}. Restart the worker."
            )
        try:
            return self._spec, self._spec.signature.load(self._claim.payload)
        except InvalidPayload as error:
            raise _Unfit(f"The stored payload does not fit the handler's signature. {error}") from None

    def _around(self) -> "_Watching":
        with _Watching() as stack:
            for hook in self._hooks:
                stack.enter_context(hook(self.run))
            return stack.pop_all()


class _Watching(ExitStack):
    """Hooks see an error, but cannot turn it into a success."""

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)


def _finish(result: Any) -> Any:
    # A sync decorator hides that the handler under it is async.
    return asyncio.run(result) if type(result) is CoroutineType else result


def _success(result: Any, started: float) -> Outcome:
    outcome = Outcome(Ending.SUCCEEDED, started, monotonic())
    if result is not None:
        try:
            outcome.result = to_json(result)[0]
        except Exception as error:
            outcome.error = storable_text(f"The job succeeded, but its result was not stored: {error}.")
    return outcome


def _failure(error: BaseException, started: float) -> Outcome:
    if isinstance(error, _Unfit):
        return Outcome(Ending.UNFIT, started, monotonic(), storable_text(str(error)))
    ending = Ending.ABORTED if isinstance(error, Abort) else Ending.FAILED
    return Outcome(ending, started, monotonic(), describe(error), retry_after=_chosen_delay(error))


def _chosen_delay(error: BaseException) -> float | None:
    """Checked again, since a subclass of `Retry` can set `after` to anything, or not at all."""
    try:
        return optional_seconds("after", error.after, zero=True) if isinstance(error, Retry) else None
    except Exception:
        return None


def describe(error: BaseException) -> str:
    """One line that says what happened, then the traceback without the frame that caught it."""
    headline = type(error).__name__
    try:
        if message := str(error).strip():
            headline += ": " + message.partition("\n")[0][:500]
    except Exception:
        headline += " (its message cannot be read)"
    frames = error.__traceback__ and error.__traceback__.tb_next
    try:
        details = "".join(traceback.format_exception(type(error), error, frames))
    except Exception:
        details = "".join(traceback.format_tb(frames))
    return storable_text(f"{headline}\n\n{details}")

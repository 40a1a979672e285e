"""A job as code declares it."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from motir.domain.bounds import check_integer, check_name
from motir.domain.clock import Duration, as_seconds, optional_seconds
from motir.domain.errors import InvalidArgument, did_you_mean
from motir.domain.results import SCHEDULED
from motir.domain.retry import DEFAULT_BACKOFF, Backoff
from motir.domain.schedule import Definition, Rules
from motir.domain.signature import Signature


class JobDefaults(NamedTuple):
    """What a new row takes from its job.

    `limit_by` is None for a job without limits, else the argument that keys them, or "" if none does.
    """

    job_id: str
    queue: str = "default"
    priority: int = 0
    max_attempts: int = 3
    limit_by: str | None = None


@dataclass(frozen=True, slots=True)
class JobSpec:
    """A handler with its checked options. Durations are seconds."""

    id: str
    handler: Callable[..., Any]
    signature: Signature = field(repr=False)
    is_async: bool
    defaults: JobDefaults
    schedule: Definition | None
    backoff: float | Callable[[int], Duration]
    timeout: float | None
    events: tuple[str, ...]
    concurrency: int | None
    rate: tuple[int, float] | None

    @property
    def needs_killing(self) -> bool:
        """Sync code can only be stopped by ending its process."""
        return self.timeout is not None and not self.is_async

    @classmethod
    def checked(
        cls,
        id: str,
        handler: Callable[..., Any],
        *,
        rules: Rules | None = None,
        max_attempts: int = 3,
        backoff: Backoff = DEFAULT_BACKOFF,
        timeout: Duration | None = None,
        queue: str = "default",
        priority: int = 0,
        on: str | Iterable[str] = (),
        concurrency: int | None = None,
        rate: tuple[int, Duration] | None = None,
        limit_key: str | None = None,
    ) -> "JobSpec":
        if not callable(handler):
            raise InvalidArgument(f"The handler must be a function, not {handler!r}.")
        if not isinstance(on, Iterable):
            raise InvalidArgument(f"on must be an event's name or a list of them, not {on!r}.")
        if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
            raise InvalidArgument("The handler is a generator, whose body would never run. Remove the yield.")
        signature = Signature(id, handler)
        if rules and signature.required:
            raise InvalidArgument(
                f"A fire passes no arguments, but the handler requires {min(signature.required)!r}. Give it "
                "a default, or pass kwargs= to app.schedules.put instead of cron= here."
            )
        limited = concurrency is not None or rate is not None
        defaults = JobDefaults(
            id,
            check_name("queue", queue),
            check_integer("priority", priority),
            check_integer("max_attempts", max_attempts, least=1),
            _limit_by(signature, limit_key, limited),
        )
        return cls(
            id,
            handler,
            signature,
            any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__))),
            defaults,
            Definition(id, id, rules) if rules else None,
            backoff if callable(backoff) else as_seconds("backoff", backoff, zero=True),
            optional_seconds("timeout", timeout),
            tuple(dict.fromkeys(map(check_event, [on] if isinstance(on, str) else on))),
            None if concurrency is None else check_integer("concurrency", concurrency, least=1),
            None if rate is None else _rate(rate),
        )


def check_event(name: str) -> str:
    if check_name("An event name", name).startswith(SCHEDULED):
        raise InvalidArgument(f"Event names that start with {SCHEDULED!r} are motir's own. Rename {name!r}.")
    return name


def _rate(rate: tuple[int, Duration]) -> tuple[int, float]:
    if not isinstance(rate, tuple | list) or len(rate) != 2:
        raise InvalidArgument(f"rate must be (starts, period), such as (10, 60), not {rate!r}.")
    return check_integer("rate's count", rate[0], least=1), as_seconds("rate's period", rate[1])


def _limit_by(signature: Signature, limit_key: str | None, limited: bool) -> str | None:
    if limit_key is None:
        return "" if limited else None
    if not limited:
        raise InvalidArgument("limit_key has no limit to divide. Add concurrency= or rate=.")
    if not isinstance(limit_key, str) or not (limit_key in signature.parameters or signature.open):
        raise InvalidArgument(
            f"limit_key must name one of the handler's parameters, not {limit_key!r}."
            + did_you_mean(str(limit_key), signature.parameters)
        )
    return limit_key

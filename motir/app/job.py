"""A declared job, as the application calls and enqueues it."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from motir.domain.bounds import Label
from motir.domain.clock import Duration
from motir.domain.enqueue_options import Row, dump_all, job_row, options_row
from motir.domain.job_spec import JobSpec
from motir.domain.results import EnqueueResult, Tick
from motir.services.asynchronous import without_blocking

if TYPE_CHECKING:
    from motir.services.enqueuer import Enqueuer

P = ParamSpec("P")
R = TypeVar("R")


class Enqueueable(Generic[P]):
    """A job with the options of `using`. Arguments that do not fit the handler are refused before any SQL."""

    def __init__(
        self, spec: JobSpec, enqueuer: Callable[[], "Enqueuer"], given: Row | None = None, session: Any = None
    ) -> None:
        self._spec = spec
        self._enqueuer = enqueuer
        self._given = given or {}
        self._options = options_row(**self._given) if given else {}
        self._row = job_row(spec.defaults, self._options)
        self._session = session

    def using(
        self,
        *,
        session: Any = None,
        run_at: datetime | None = None,
        delay: Duration | None = None,
        priority: int | None = None,
        key: Label | None = None,
        key_ttl: Duration | None = None,
        debounce: Duration | None = None,
        limit_key: Label | None = None,
        workspace_id: Label | None = None,
    ) -> "Enqueueable[P]":
        """Options for the enqueue that follows. With `session`, it commits or rolls back with the caller."""
        options = {
            "run_at": run_at,
            "delay": delay,
            "priority": priority,
            "key": key,
            "key_ttl": key_ttl,
            "debounce": debounce,
            "limit_key": limit_key,
            "workspace_id": workspace_id,
        }
        given = self._given | {name: value for name, value in options.items() if value is not None}
        return Enqueueable(self._spec, self._enqueuer, given, self._session if session is None else session)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> EnqueueResult:
        return self._enqueuer().enqueue(self._row, [self._dump(args, kwargs)], self._session)[0]

    def enqueue_many(self, batch: Iterable[Mapping[str, Any]]) -> list[EnqueueResult]:
        """One job and one result for each dict of arguments, all or none."""
        payloads = dump_all(self._spec, batch)
        return self._enqueuer().enqueue(self._row, payloads, self._session)

    def enqueue_tick(self, tick: Tick, /, *args: P.args, **kwargs: P.kwargs) -> EnqueueResult:
        """One job for an emitter's tick, however many emitters offer it."""
        payload = self._dump(args, kwargs)
        return self._enqueuer().enqueue_tick(self._spec.defaults, self._options, tick, payload, self._session)

    async def enqueue_async(self, /, *args: P.args, **kwargs: P.kwargs) -> EnqueueResult:
        """`enqueue` without blocking the event loop. The session may be an AsyncSession."""
        return (await self._write_async([self._dump(args, kwargs)]))[0]

    async def enqueue_many_async(self, batch: Iterable[Mapping[str, Any]]) -> list[EnqueueResult]:
        return await self._write_async(await asyncio.to_thread(dump_all, self._spec, batch))

    async def _write_async(self, payloads: list[str]) -> list[EnqueueResult]:
        return await without_blocking(
            lambda session: self._enqueuer().enqueue(self._row, payloads, session), self._session
        )

    def _dump(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        return self._spec.signature.dump(self._spec.signature.bind(args, kwargs))


class Job(Enqueueable[P], Generic[P, R]):
    """What `@app.job` returns. Calling it calls the handler, here and now."""

    def __init__(self, spec: JobSpec, enqueuer: Callable[[], "Enqueuer"]) -> None:
        update_wrapper(self, spec.handler, updated=())
        super().__init__(spec, enqueuer)
        self.id = spec.id

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._spec.handler(*args, **kwargs)
        return result

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

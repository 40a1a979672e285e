"""The async form of any call that takes `session=`, over the same code."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Owner = TypeVar("Owner")


async def without_blocking(call: Callable[[Any], R], session: Any) -> R:
    """`call(session)`: through an async session's own driver, or else on a thread."""
    if callable(session) and hasattr(session, "registry"):
        session = session()  # a scoped session belongs to the calling task or thread
    if hasattr(session, "run_sync"):
        result: R = await session.run_sync(call)
        return result
    return await asyncio.to_thread(call, session)


def asynchronous(
    method: Callable[Concatenate[Owner, P], R],
) -> Callable[Concatenate[Owner, P], Coroutine[Any, Any, R]]:
    async def twin(self: Owner, /, *args: P.args, **kwargs: P.kwargs) -> R:
        def call(session: Any) -> R:
            kwargs["session"] = session
            return method(self, *args, **kwargs)

        return await without_blocking(call, kwargs.get("session"))

    twin.__name__ = twin.__qualname__ = f"{method.__name__}_async"
    twin.__doc__ = f"`{method.__name__}` without blocking the event loop. `session` may be an AsyncSession."
    return twin

"""The dashboard's addresses."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from motir.app.application import App
from motir.domain.errors import InvalidArgument, MotirError, NotFound
from motir.web import actions, pages
from motir.web.guard import Authorize, Guard
from motir.web.visit import Visit

if TYPE_CHECKING:
    from sqlalchemy import Engine

View = Callable[[Visit], Response]

_PAGES: dict[str, View] = {
    "/": pages.overview,
    "/schedules": pages.schedules,
    # The id is in the query, because browsers and proxies rewrite paths that hold "/" or "..".
    "/schedule": pages.schedule,
    "/jobs": pages.jobs,
    "/jobs/{id}": pages.job,
    "/dead": pages.dead,
}
_ACTIONS: dict[str, View] = {
    "/schedule/pause": actions.pause_schedule,
    "/schedule/resume": actions.resume_schedule,
    "/schedule/run": actions.run_schedule,
    "/schedule/backfill": actions.backfill,
    "/queue/pause": actions.pause_queue,
    "/queue/resume": actions.resume_queue,
    "/jobs/{id}/retry": actions.retry_job,
    "/jobs/{id}/cancel": actions.cancel_job,
    "/dead/retry": actions.retry_selected,
    "/dead/retry-all": actions.retry_matching,
}


def dashboard(app_or_url: "App | str | Engine", *, authorize: Authorize, read_only: bool = False) -> ASGIApp:
    """An ASGI application to mount under any prefix.

    `authorize(request)`, sync or async, is asked about every request. It returns true to admit it, false to
    refuse it, or a response to send instead, such as a redirect to a login page.
    """
    if not callable(authorize):
        raise InvalidArgument(
            f"authorize must be a function of the request that says who may enter, not {authorize!r}."
        )
    app = app_or_url if isinstance(app_or_url, App) else App(app_or_url)

    def endpoint(view: View) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            given = await request.form(max_files=0) if request.method == "POST" else request.query_params
            return await run_in_threadpool(view, Visit(app, request, given, read_only))

        return answer

    def explain(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message, headers = error.status_code, error.detail, error.headers
        else:
            status = (
                404 if isinstance(error, NotFound) else 400 if isinstance(error, InvalidArgument) else 503
            )
            message, headers = str(error), None
        response = Visit(app, request, request.query_params, read_only).page("error", status, message=message)
        response.headers.update(headers or {})
        return response

    routes = [
        *(Route(path, endpoint(view)) for path, view in _PAGES.items()),
        *(Route(path, endpoint(view), methods=["POST"]) for path, view in _ACTIONS.items()),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    site = Starlette(routes=routes, exception_handlers={MotirError: explain, HTTPException: explain})
    return Guard(site, authorize, read_only)

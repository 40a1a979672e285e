"""What every request passes first, and what every response carries."""

import inspect
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Authorize = Callable[[Request], Any]

PREFIX = "motir.prefix"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """Refuses whom `authorize` does not admit, writes from other sites, and all writes if read-only."""

    def __init__(self, site: ASGIApp, authorize: Authorize, read_only: bool) -> None:
        self._site = site
        self._authorize = authorize
        self._read_only = read_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._site(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "private, no-cache")
            await send(message)

        scope[PREFIX] = quote(scope.get("root_path", "").rstrip("/"))
        answer = await self._refusal(Request(scope)) or self._site
        await answer(scope, receive, send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        verdict = await run_in_threadpool(self._authorize, request)
        while inspect.isawaitable(verdict):
            verdict = await verdict
        if isinstance(verdict, Response):
            return verdict
        if not verdict:
            return PlainTextResponse("You are not allowed to see this dashboard.", 403)
        if request.method in ("GET", "HEAD"):
            return None
        if self._read_only:
            return PlainTextResponse("This dashboard is read-only.", 403)
        if _is_cross_site(request.headers):
            return PlainTextResponse("Another site may not post here. Use the dashboard's own pages.", 403)
        return None


def _is_cross_site(headers: Headers) -> bool:
    """Browsers send one of these with every post, and no page can forge them. Scripts send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")

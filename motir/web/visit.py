"""One request: what it gave, and the ways to answer it."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from motir.app.application import App
from motir.domain.bounds import check_name
from motir.domain.errors import InvalidArgument
from motir.services.overview import Overview
from motir.web import wording
from motir.web.guard import PREFIX

_OWN_PAGE = re.compile(r"/(\w[\w/]*)?", re.ASCII)
_NOTICE = ("done", "n")

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(wording.FILTERS)


class Visit:
    """`given` is the query of a page, or the form of an action."""

    def __init__(
        self, app: App, request: Request, given: ImmutableMultiDict[str, Any], read_only: bool
    ) -> None:
        self.app = app
        self.request = request
        self.given = given
        self.writable = not read_only

    @cached_property
    def overview(self) -> Overview:
        return Overview(self.app.database, self.app.clock)

    def text(self, name: str) -> str | None:
        """None for a field that was left blank."""
        value = self.given.get(name, "")
        return check_name(name, value) if value.strip() else None

    def required(self, name: str) -> str:
        return check_name(name, self.given.get(name, ""))

    @property
    def job_number(self) -> int:
        return number(self.request.path_params["id"])

    def url(self, path: str, /, **query: Any) -> str:
        pairs = urlencode({name: value for name, value in query.items() if value is not None})
        return f"{self.request.scope[PREFIX]}{path}{'?' if pairs else ''}{pairs}"

    @cached_property
    def here(self) -> str:
        """This page without the prefix, for an action to come back to."""
        query = [pair for pair in self.request.query_params.multi_items() if pair[0] not in _NOTICE]
        path = self.request.scope["path"].removeprefix(self.request.scope.get("root_path", ""))
        return f"{path}?{urlencode(query)}"

    def page(self, name: str, status: int = 200, /, **values: Any) -> Response:
        query = self.request.query_params
        notice = wording.notice(*(query.get(part, "") for part in _NOTICE))
        html = _templates.get_template(f"{name}.html").render(
            visit=self, url=self.url, notice=notice, **values
        )
        return HTMLResponse(html, status, {"Cache-Control": "no-store"})

    def done(self, what: str, count: int = 1, *, at: str | None = None) -> Response:
        """On to the page `at`, or back to the one that posted, which is never on another site."""
        path, _, query = (at or self.given.get("back", "")).partition("?")
        values = {**dict(parse_qsl(query)), "done": what, "n": count}
        return RedirectResponse(self.url(path if _OWN_PAGE.fullmatch(path) else "/", **values), 303)


def number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InvalidArgument(f"A queued job's id is a number, not {text[:40]!r}.")
    return int(text)

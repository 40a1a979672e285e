"""The dashboard: mount `dashboard` in an ASGI application, or let `serve_in_background` listen for it."""

from importlib.util import find_spec

from motir.domain.errors import MotirError

if _missing := [
    name for name in ("jinja2", "python_multipart", "starlette", "uvicorn") if not find_spec(name)
]:
    raise MotirError(
        f"The dashboard needs {', '.join(_missing)}. Install motir with its web extra: motir[web]."
    )

from motir.web.application import dashboard
from motir.web.serving import serve_in_background

__all__ = ["dashboard", "serve_in_background"]

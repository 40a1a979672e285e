"""Who may enter when motir itself listens."""

import re
from base64 import b64decode
from hmac import compare_digest

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from motir.web.guard import Authorize

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)


def loopback_only(request: Request) -> bool | Response:
    """Any site can point its own name at this machine, but the browser then sends that name."""
    if _LOOPBACK_HOST.fullmatch(request.headers.get("host", "")):
        return True
    return PlainTextResponse("Open the dashboard as localhost, or give it a token to use another name.", 403)


def holders_of(token: str) -> Authorize:
    """The token is a bearer token, or the password of any user name. It is never in a URL."""

    def authorize(request: Request) -> bool | Response:
        if compare_digest(_offered(request.headers.get("authorization", "")), token.encode()):
            return True
        challenge = {"WWW-Authenticate": 'Basic realm="motir", charset="UTF-8"'}
        return PlainTextResponse("Give the dashboard's token as the password, with any name.", 401, challenge)

    return authorize


def _offered(header: str) -> bytes:
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "bearer":
        return value.encode("latin-1")
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""

"""Listening for the dashboard, beside whatever else the process does."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from threading import Thread

import uvicorn

from motir.app.application import App
from motir.domain.errors import InvalidArgument
from motir.web.access import holders_of, loopback_only
from motir.web.application import dashboard

DEFAULT_PORT = 8642
_STOP_WITHIN = 2


@contextmanager
def serve_in_background(
    app: App,
    port: int | None = None,
    *,
    host: str = "127.0.0.1",
    token: str | None = None,
    read_only: bool = False,
) -> Iterator[str]:
    """Serve on a thread, and yield the address. With no port: the default one or, if that is taken, any."""
    if token is not None and not token.strip():
        raise InvalidArgument("The dashboard's token is blank. Set MOTIR_WEB_TOKEN to a long random string.")
    site = dashboard(app, authorize=holders_of(token) if token else loopback_only, read_only=read_only)
    config = uvicorn.Config(
        site,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        timeout_graceful_shutdown=_STOP_WITHIN,
    )
    server = uvicorn.Server(config)
    with _listen(host, port, public=bool(token)) as listener:
        # Connections inherit it. Without it, each small page waits 40 ms for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = listener.getsockname()[:2]
        thread = Thread(target=server.run, args=([listener],), name="motir-web", daemon=True)
        thread.start()
        try:
            yield f"http://[{bound}]:{port}" if ":" in bound else f"http://{bound}:{port}"
        finally:
            server.should_exit = True
            thread.join(_STOP_WITHIN + 1)


def _listen(host: str, port: int | None, *, public: bool) -> socket.socket:
    wanted = DEFAULT_PORT if port is None else port
    if not 0 <= wanted <= 65535:
        raise InvalidArgument(f"The dashboard's port must be from 0 to 65535, not {port}.")
    try:
        family, *_, address = socket.getaddrinfo(host, wanted, type=socket.SOCK_STREAM)[0]
        if not public and not ip_address(address[0]).is_loopback:
            raise InvalidArgument(
                f"On {host!r} other machines could reach the dashboard, so it needs a token. "
                "Set MOTIR_WEB_TOKEN to a long random string."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return _listen(host, 0, public=public)
        raise InvalidArgument(
            f"The dashboard cannot listen on {host!r}, port {wanted}: {error}. Choose another port or host."
        ) from None

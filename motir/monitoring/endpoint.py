"""A worker's own HTTP endpoint: /healthz, and with the `metrics` extra /metrics."""

import logging
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from motir.domain.errors import InvalidArgument

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.worker.worker import Worker

log = logging.getLogger("motir.monitoring")

LOOPBACK = "127.0.0.1"
# Longer than the loop waits for one statement or connection, however short the lease.
_LEAST_PATIENCE = 15.0
_NO_EXTRA = "/metrics needs the metrics extra. Install motir[metrics]."

Page = Callable[[], tuple[HTTPStatus, str]]


def is_live(worker: "Worker") -> bool:
    """Whether the loop has come round lately. It also does in a database outage, which no restart cures."""
    options = worker.options
    return worker.seconds_since_progress() <= max(options.lease, _LEAST_PATIENCE) + options.poll_interval


@contextmanager
def serve(app: "App", worker: "Worker", port: int, host: str = LOOPBACK) -> Iterator[str]:
    """Answer on a thread until the block ends. Yields the address; port 0 takes a free one."""
    with ExitStack() as stack:
        try:
            server = stack.enter_context(_Server(host, port))
        except (OSError, OverflowError, TypeError) as error:
            raise InvalidArgument(
                f"Cannot serve metrics on port {port!r} of {host!r}: {error}. Choose another port or host."
            ) from None
        server.pages = {"/healthz": lambda: _liveness(worker), "/metrics": _metrics(app, worker, stack)}
        threading.Thread(target=server.serve_forever, args=[0.1], name="motir-metrics", daemon=True).start()
        stack.callback(server.shutdown)
        yield f"http://{f'[{host}]' if ':' in host else host}:{server.socket.getsockname()[1]}"


def _liveness(worker: "Worker") -> tuple[HTTPStatus, str]:
    if is_live(worker):
        return HTTPStatus.OK, "ok\n"
    return HTTPStatus.SERVICE_UNAVAILABLE, "The worker's loop is not running.\n"


def _metrics(app: "App", worker: "Worker", stack: ExitStack) -> Page:
    if not find_spec("prometheus_client"):
        log.warning(_NO_EXTRA)
        return lambda: (HTTPStatus.NOT_IMPLEMENTED, f"{_NO_EXTRA}\n")
    from motir.monitoring.metrics import Metrics

    metrics = Metrics(app, worker)
    stack.callback(metrics.close)
    return lambda: (HTTPStatus.OK, metrics.text())


class _Server(socketserver.ThreadingTCPServer):
    """A thread for each request, so that a scrape which waits for the database holds up no probe."""

    allow_reuse_address = daemon_threads = True
    pages: dict[str, Page]

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A request to the metrics port failed", exc_info=True)


class _Request(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        page = self.server.pages.get(self.path.partition("?")[0])
        status, text = page() if page else (HTTPStatus.NOT_FOUND, "Try /healthz or /metrics.\n")
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds, and would drown the worker's log."""

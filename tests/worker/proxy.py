"""What can stand between a worker and its server: a proxy that freezes, and PgBouncer."""

import selectors
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from sqlalchemy import make_url

from motir.embedded.account import Account
from tests.support.server import _free_port
from tests.support.waiting import eventually

HOST = "127.0.0.1"


def _through(url, port):
    return make_url(url).set(host=HOST, port=port).render_as_string(hide_password=False)


class Proxy:
    """Forwards to the server at `url`, and is itself at `self.url`."""

    def __init__(self, url):
        self._server = make_url(url)
        self._door = socket.create_server((HOST, 0))
        self.url = _through(url, self._door.getsockname()[1])
        #: New connections are accepted, and never answered.
        self.frozen = False
        #: Set once a client has said something that will get no answer.
        self.swallowed = threading.Event()
        self._peers = {}
        self._silent = set()
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def silence(self):
        """The connections that exist now stay open, and carry nothing more."""
        self._silent |= set(self._peers)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        for sock in (self._door, *self._peers):
            sock.close()

    def _run(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self._door, selectors.EVENT_READ)
            while not self._closed:
                for key, _ in selector.select(0.05):
                    if key.fileobj is self._door:
                        self._accept(selector)
                    elif not self._forward(key.fileobj):
                        selector.unregister(key.fileobj)

    def _accept(self, selector):
        client = self._door.accept()[0]
        server = socket.create_connection((self._server.host, self._server.port or 5432))
        self._peers |= {client: server, server: client}
        for sock in (client, server):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(sock, selectors.EVENT_READ)

    def _forward(self, sock):
        with suppress(OSError):
            data = sock.recv(1 << 16)
            if self.frozen or sock in self._silent:
                self.swallowed.set()
            elif data:
                self._peers[sock].sendall(data)
            else:
                self._peers[sock].shutdown(socket.SHUT_WR)
            return bool(data)
        return False


@contextmanager
def pgbouncer(url):
    """Yields the URL of a PgBouncer in transaction mode, which hands each transaction the next connection."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed")
    server, port = make_url(url), _free_port(HOST)
    with tempfile.TemporaryDirectory(prefix="motir-pgbouncer-", dir="/tmp") as name:
        settings = Path(name) / "pgbouncer.ini"
        account = Account.for_data(settings)
        settings.write_text(
            f"[databases]\n* = host={server.host} port={server.port or 5432} user={server.username}"
            + (f" password={server.password}" if server.password else "")
            + f"\n[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )
        account.take(settings.parent), account.take(settings)
        process = subprocess.Popen([program, "-q", settings], **account.process_options())
        try:
            eventually(lambda: _is_open(port))
            yield _through(url, port)
        finally:
            process.kill()
            process.wait()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0

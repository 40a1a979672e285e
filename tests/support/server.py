"""A throwaway PostgreSQL on loopback TCP."""

import secrets
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

from motir.embedded.cluster import SUPERUSER, Cluster

# Below the ephemeral range, so that no outgoing connection takes the port while the server is stopped.
PORTS = range(15000, 32000)


class LoopbackServer:
    """Has `url`, `host`, `port`, `user`, `password` and `log` (a path; each start begins it afresh)."""

    host = "127.0.0.1"
    user = SUPERUSER

    def __init__(self, home):
        self.port = _free_port(self.host)
        self.password = secrets.token_hex(12)
        self.url = f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/postgres"
        self._cluster = Cluster(home)
        self.log = self._cluster.log
        self._password_file = home / "password"
        self._password_file.touch(mode=0o600)
        self._password_file.write_text(self.password)
        self._cluster.account.take(self._password_file)

    def start(self, **settings):
        """Start on the same port as before, with any extra PostgreSQL settings, and wait until it is up."""
        defaults = {
            "listen_addresses": self.host,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            # Commits still survive a crash of the server; only a crash of the machine would lose them.
            "fsync": "off",
        }
        # md5, because SCRAM spends milliseconds of CPU on each of the suite's many connections.
        initdb_options = ["--no-sync", "--auth=md5", f"--pwfile={self._password_file}"]
        self._cluster.start(defaults | settings, initdb_options)

    def stop(self):
        """Stop as a crash would: connections break, and the next start recovers from the WAL."""
        self._cluster.stop(immediate=True)


@contextmanager
def running_server():
    # Not under pytest's directory or TMPDIR, which root's unprivileged server may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="motir-test-", dir="/tmp") as name:
        home = Path(name)
        home.chmod(0o711)
        server = LoopbackServer(home)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def _free_port(host):
    while True:
        port = secrets.choice(PORTS)
        with socket.socket() as probe:
            try:
                probe.bind((host, port))
            except OSError:
                continue
        return port

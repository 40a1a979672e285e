"""A private PostgreSQL for one directory."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from motir.domain.errors import DatabaseUnavailable
from motir.embedded.cluster import SUPERUSER, Cluster
from motir.embedded.locks import try_lock, unlock
from motir.embedded.places import HOME_NAME, PORT, SocketDirectory, make_home


class EmbeddedServer:
    """A durable PostgreSQL with no TCP port, which only its user (and root) can connect to.

    One owner at a time may run a directory. The server ignores signals to its owner's process group,
    and shuts down when the owner calls `stop()` or dies. The data stays until `destroy()`.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._running = ExitStack()

    @property
    def url(self) -> str:
        """The URL of a server that has been started. It stays the same from one start to the next."""
        return _url(SocketDirectory((self.directory / HOME_NAME).resolve()))

    def start(self) -> str:
        """Create the database if there is none, start it, and return its URL."""
        with _explaining_os_errors(self.directory), ExitStack() as running:
            home = running.enter_context(self._owning_home())
            cluster, sockets = Cluster(home), SocketDirectory(home)
            sockets.prepare(cluster.account)
            running.callback(sockets.remove)
            cluster.start(
                {"listen_addresses": "", "unix_socket_directories": str(sockets.path), "port": str(PORT)},
                initdb_options=["--auth-local=trust", "--auth-host=reject"],
            )
            running.callback(cluster.stop)
            self._running = running.pop_all()
        return self.url

    def stop(self) -> None:
        """Shut down cleanly. Does nothing if this object has no server running."""
        self._running.close()

    def destroy(self) -> None:
        """Stop, and delete the database, including any part of it that is kept outside the directory."""
        self.stop()
        link = self.directory / HOME_NAME
        with _explaining_os_errors(self.directory):
            if link.exists():
                with self._owning_home() as home:
                    Cluster(home).stop_orphan()
                    SocketDirectory(home).remove()
                    shutil.rmtree(home)
            link.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @contextmanager
    def _owning_home(self) -> Iterator[Path]:
        home = make_home(self.directory)
        with (home / "owner.lock").open("ab") as lock:
            if not try_lock(lock):
                raise DatabaseUnavailable(
                    f"The embedded database in {self.directory} is already running, probably under another "
                    "`motir dev`. Stop that one first, or add workers to it with `motir worker`."
                )
            try:
                yield home
            finally:
                unlock(lock)


def find_url(directory: Path) -> str | None:
    """The URL of the database that was made in that directory, or None if none was. Creates nothing.

    Raises `DatabaseUnavailable` if there is one and it is not running.
    """
    link = directory / HOME_NAME
    with _explaining_os_errors(directory):
        if not (link / "data").exists():
            return None
        home = link.resolve()
        sockets = SocketDirectory(home)
        if not sockets.answers(Cluster(home).account):
            raise DatabaseUnavailable(
                f"The embedded database in {directory} is not running, or belongs to another user. "
                "Start it with `motir dev`, or set DATABASE_URL to use another database."
            )
    return _url(sockets)


def _url(sockets: SocketDirectory) -> str:
    return f"postgresql://{SUPERUSER}@/postgres?host={sockets.path}&port={PORT}"


@contextmanager
def _explaining_os_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatabaseUnavailable(
            f"Cannot use {directory} for the embedded database: {error}. "
            "Use a directory that this user can write to, or set DATABASE_URL."
        ) from None

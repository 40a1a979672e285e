"""Where an embedded database keeps its files and its socket."""

import hashlib
import os
import shutil
import socket
import stat
import tempfile
from pathlib import Path

from motir.domain.errors import DatabaseUnavailable
from motir.embedded.account import Account

HOME_NAME = "postgres"
# For root's projects that the server's user cannot enter. Nothing cleans it, unlike /tmp and /var/tmp.
ROOT_STORE = Path("/var/lib/motir")
PORT = 5432


def make_home(directory: Path) -> Path:
    """The real path of the database's files: `directory/postgres`, which may be a link into ROOT_STORE."""
    home = directory / HOME_NAME
    directory.mkdir(parents=True, exist_ok=True)
    if not home.is_symlink() and not home.exists():
        if not (directory / ".gitignore").exists():
            (directory / ".gitignore").write_text("*\n")
        if Account.for_data(home / "data").can_reach(directory):
            _make_passable(home)
        else:
            _link_into_store(home)
    if not home.exists():
        raise DatabaseUnavailable(
            f"The embedded database in {directory} was kept in {home.resolve()}, which is gone. "
            f"Restore that, or delete {directory} to start with an empty database."
        )
    return home.resolve()


def _make_passable(path: Path) -> None:
    """Make a directory that the server's user can enter, whatever the umask; leave an existing one alone."""
    try:
        path.mkdir()
    except FileExistsError:
        return
    path.chmod(0o711)


def _link_into_store(home: Path) -> None:
    _make_passable(ROOT_STORE)
    # A random name, so that deleting the project's directory gives a fresh database here too.
    target = Path(tempfile.mkdtemp(prefix="database-", dir=ROOT_STORE))
    target.chmod(0o711)
    try:
        home.symlink_to(target)
    except FileExistsError:
        target.rmdir()


class SocketDirectory:
    """The only way in to a server, so it is private to the server's user.

    A socket's path is limited to about 100 bytes, which rules out the project's directory and TMPDIR.
    The name follows from the home, so that clients find the server again after a restart.
    """

    def __init__(self, home: Path) -> None:
        identity = os.fsencode(f"{home.stat().st_uid}:{home}")
        self.path = Path("/tmp", f"motir-{hashlib.sha256(identity).hexdigest()[:16]}")
        self._socket = self.path / f".s.PGSQL.{PORT}"

    def prepare(self, account: Account) -> None:
        try:
            account.make_private_directory(self.path)
        except FileExistsError:
            if not self._is_private_to(account):
                raise DatabaseUnavailable(
                    f"{self.path} is where the embedded database puts its socket, but it is not a directory "
                    "private to the server's user. Remove it and try again."
                ) from None
        # A killed server's claim on the socket would stop the next one if its process id is in use.
        Path(f"{self._socket}.lock").unlink(missing_ok=True)

    def answers(self, account: Account) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(5)
            return (
                os.path.lexists(self.path)
                and self._is_private_to(account)
                and probe.connect_ex(str(self._socket)) == 0
            )

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _is_private_to(self, account: Account) -> bool:
        status = self.path.lstat()
        return status.st_uid == account.uid and stat.S_ISDIR(status.st_mode) and not status.st_mode & 0o077

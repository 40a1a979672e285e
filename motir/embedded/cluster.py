"""One PostgreSQL data directory and the server process on it."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from motir.domain.errors import DatabaseUnavailable
from motir.embedded.account import Account
from motir.embedded.binaries import find_binaries
from motir.embedded.locks import try_lock

SUPERUSER = "postgres"
PATIENCE_SECONDS = 60
POLL_SECONDS = 0.02
# Marks, in `postmaster.opts`, a server that motir started.
NAME_SETTING = "--cluster_name=motir"
# Its input ends when the owner dies, whatever killed it.
WATCHDOG = 'read _; kill -INT "$1"'


class Cluster:
    """Keeps its files in `home`, which the server's user must be able to reach.

    The caller makes sure that there is one `Cluster` at a time for each home.
    """

    def __init__(self, home: Path) -> None:
        self.data = home / "data"
        self.log = home / "server.log"
        self.account = Account.for_data(self.data)
        self._home = home
        self._server: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    def start(self, settings: Mapping[str, str], initdb_options: Sequence[str]) -> None:
        """Make the data directory if there is none, and return once the server takes connections."""
        # Every PostgreSQL process inherits this lock, so it is free only when all of them are gone.
        # A process id cannot tell that: it may be a zombie's, or have been reused since a reboot.
        with (self._home / "server.lock").open("ab") as lock:
            self._clear_leftovers(lock)
            binaries = find_binaries(self.account, self._major_version(), self._home / "binaries")
            if not self.data.exists():
                self._initialize(binaries, initdb_options, lock)
            try:
                self._wait_until_ready(self._launch(binaries, settings, lock))
            except BaseException:
                self.stop()
                raise

    def stop(self, *, immediate: bool = False) -> None:
        """Disconnect the clients and shut down. `immediate` skips the checkpoint, as a crash would."""
        if self._server is not None:
            self._server.send_signal(signal.SIGQUIT if immediate else signal.SIGINT)
            try:
                self._server.wait(PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                self._server.send_signal(signal.SIGQUIT)
                self._server.wait()
        if self._watchdog is not None:
            self._watchdog.kill()
            self._watchdog.communicate()
        self._server = self._watchdog = None

    def stop_orphan(self) -> None:
        """Return once no process of a killed owner's server is left."""
        with (self._home / "server.lock").open("ab") as lock:
            self._clear_leftovers(lock)

    def _clear_leftovers(self, lock: IO[bytes]) -> None:
        """Shut down what a killed owner left running, and remove the claim of a killed server."""
        if not try_lock(lock) and (pid_file := self._pid_file()):
            with suppress(ProcessLookupError):
                os.kill(int(pid_file[0]), signal.SIGINT)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not try_lock(lock):
            if time.monotonic() > deadline:
                raise DatabaseUnavailable(
                    f"PostgreSQL processes of an earlier run still use {self.data}. End them and try again."
                )
            time.sleep(POLL_SECONDS)
        # A server that someone started by hand holds no lock of ours, and must keep its claim.
        with suppress(FileNotFoundError):
            if NAME_SETTING.encode() in (self.data / "postmaster.opts").read_bytes():
                (self.data / "postmaster.pid").unlink()

    def _major_version(self) -> int | None:
        return int((self.data / "PG_VERSION").read_text()) if self.data.exists() else None

    def _initialize(self, binaries: Path, options: Sequence[str], lock: IO[bytes]) -> None:
        # Renamed when whole, so that an interrupted initdb is never taken for a database.
        draft = self._home / "data.new"
        if draft.exists():
            shutil.rmtree(draft)
        self.account.make_private_directory(draft)
        with self.log.open("wb") as log:
            initdb = subprocess.run(
                [binaries / "initdb", "-D", draft, "-U", SUPERUSER, "-E", "UTF8", "--locale=C", *options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                pass_fds=[lock.fileno()],
                **self.account.process_options(),
            )
        if initdb.returncode != 0:
            raise self._failure("could not be created")
        draft.rename(self.data)

    def _launch(
        self, binaries: Path, settings: Mapping[str, str], lock: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        flags = [f"--{name}={value}" for name, value in settings.items()]
        with self.log.open("wb") as log:
            # Sessions of their own: Ctrl-C goes to the owner's whole group, and a drain needs the database.
            options = self.account.process_options()
            options.update(stdout=log, stderr=log, start_new_session=True)
            self._server = subprocess.Popen(
                [binaries / "postgres", "-D", self.data, NAME_SETTING, *flags],
                stdin=subprocess.DEVNULL,
                pass_fds=[lock.fileno()],
                **options,
            )
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", WATCHDOG, "motir-watchdog", str(self._server.pid)],
                stdin=subprocess.PIPE,
                **options,
            )
        return self._server

    def _wait_until_ready(self, server: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            pid_file = self._pid_file()
            if pid_file and int(pid_file[0]) == server.pid and pid_file[-1].strip() == b"ready":
                return
            time.sleep(POLL_SECONDS)
        raise self._failure("did not start")

    def _pid_file(self) -> list[bytes]:
        """The lines of `postmaster.pid`: the process id comes first, and the status last."""
        try:
            return (self.data / "postmaster.pid").read_bytes().splitlines()
        except FileNotFoundError:
            return []

    def _failure(self, what: str) -> DatabaseUnavailable:
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        return DatabaseUnavailable(f"The embedded PostgreSQL {what}. {self.log} ends with:\n{last_lines}")

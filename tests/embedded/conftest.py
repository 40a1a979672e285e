import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from motir.embedded import EmbeddedServer, binaries, places

OWNER = """
import os, pathlib, pwd, signal, sys
from motir.embedded import EmbeddedServer, places

directory, store, user = sys.argv[1:]
places.ROOT_STORE = pathlib.Path(store)
if user:
    entry = pwd.getpwnam(user)
    os.setgid(entry.pw_gid)
    os.setuid(entry.pw_uid)
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: os.write(1, b"signalled\\n"))
with EmbeddedServer(pathlib.Path(directory)) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def public(monkeypatch):
    """A directory that every user can enter. It stands in for /var/lib too."""
    with tempfile.TemporaryDirectory(prefix="motir-test-", dir="/tmp") as name:
        os.chmod(name, 0o755)
        monkeypatch.setattr(places, "ROOT_STORE", Path(name, "store"))
        yield Path(name)


@pytest.fixture
def directory(public):
    """The `.motir` of a project that only its owner can enter, as under /root."""
    project = public / "my project"
    project.mkdir(mode=0o700)
    return project / ".motir"


@pytest.fixture
def server(directory):
    server = EmbeddedServer(directory)
    yield server
    server.stop()


@pytest.fixture
def nothing_installed(monkeypatch):
    monkeypatch.setattr(binaries, "INSTALL_PATTERNS", ())
    monkeypatch.setenv("PATH", "/nonexistent")


@pytest.fixture
def start_owner(public):
    """Starts a process, in a group of its own, that runs a server until its input ends."""
    owners = []

    def start(directory, user=""):
        owner = subprocess.Popen(
            [sys.executable, "-c", OWNER, directory, places.ROOT_STORE, user],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        owners.append(owner)
        return owner, owner.stdout.readline().strip()

    yield start
    for owner in owners:
        owner.communicate()

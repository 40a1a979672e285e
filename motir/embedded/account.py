"""The operating-system user that runs PostgreSQL, which refuses to run as root."""

import os
import pwd
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from motir.domain.errors import DatabaseUnavailable

UNPRIVILEGED_USERS = ("postgres", "nobody")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_data(cls, data: Path) -> Self:
        """The caller; for root, the owner of the data, or an existing unprivileged user if there is none."""
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if data.exists():
            status = data.stat()
            return cls(status.st_uid, status.st_gid)
        for name in UNPRIVILEGED_USERS:
            with suppress(KeyError):
                user = pwd.getpwnam(name)
                return cls(user.pw_uid, user.pw_gid)
        raise DatabaseUnavailable(
            "PostgreSQL cannot run as root, and this machine has no user "
            f"{' or '.join(map(repr, UNPRIVILEGED_USERS))} to run it as. Run motir as an ordinary user."
        )

    @property
    def is_caller(self) -> bool:
        return self.uid == os.geteuid()

    def process_options(self) -> dict[str, Any]:
        """Arguments for `subprocess` that run a program as this user."""
        # PGPORT, PGDATA and the like describe some other server, and an unknown locale stops this one.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        options: dict[str, Any] = {"cwd": "/", "env": environment | {"LC_ALL": "C"}}
        if not self.is_caller:
            options |= {"user": self.uid, "group": self.gid, "extra_groups": []}
        return options

    def can_reach(self, path: Path) -> bool:
        """Whether this user can enter that directory, or run that program."""
        if self.is_caller:
            return os.access(path, os.X_OK)
        probe = ["/bin/sh", "-c", 'test -x "$1"', "sh", str(path)]
        return subprocess.run(probe, **self.process_options()).returncode == 0

    def take(self, path: Path) -> None:
        """Become the owner of something that motir has just made."""
        if not self.is_caller:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)

    def make_private_directory(self, path: Path) -> None:
        path.mkdir(mode=0o700)
        self.take(path)

"""The user that a command runs as."""

import os
import pwd
from dataclasses import dataclass, field
from typing import Any

from motir.crontab.errors import CannotRun


@dataclass(frozen=True, slots=True)
class Account:
    """`switch` holds the `subprocess` arguments that become this user; none for the current one."""

    name: str
    home: str
    switch: dict[str, Any] = field(default_factory=dict)


def find_account(user: str | None) -> Account:
    """The named user, or for None the one that this process runs as."""
    if user is None:
        return _own_account()
    try:
        record = pwd.getpwnam(user)
    except KeyError:
        raise CannotRun(f"There is no user {user!r} on this machine. Create it, or name another.") from None
    if record.pw_uid == os.geteuid():
        return Account(user, record.pw_dir)
    groups = os.getgrouplist(user, record.pw_gid)
    return Account(
        user, record.pw_dir, {"user": record.pw_uid, "group": record.pw_gid, "extra_groups": groups}
    )


def _own_account() -> Account:
    try:
        record = pwd.getpwuid(os.geteuid())
    except KeyError:
        # Containers often run under a uid that has no name.
        return Account(str(os.geteuid()), os.environ.get("HOME", "/"))
    return Account(record.pw_name, record.pw_dir)

"""Runs one crontab entry as cron would."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, TypedDict, cast

from motir.crontab.accounts import Account, find_account
from motir.crontab.entry import Entry
from motir.crontab.errors import CannotRun, CommandFailed
from motir.domain.bounds import storable_text

OUTPUT_TAIL_BYTES = 8 * 1024

_DEFAULTS = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}


class CommandResult(TypedDict):
    """`output` is the end of standard output and standard error together."""

    exit_code: int
    output: str


def run_entry(
    entry: Entry, should_stop: Callable[[], bool] = lambda: False, *, own_group: bool = True
) -> CommandResult:
    """Run the command until it has exited and its output is closed. Raises `CommandFailed` unless it exits 0.

    It inherits none of this process's environment. Once `should_stop` returns true, its own process group is
    killed. With `own_group=False` it shares this process's group, which gets SIGTERM instead: the caller must
    outlast that, and have the rest killed.
    """
    # A file, because input in a pipe could block on a command that is blocked on its output.
    with TemporaryFile() as stdin:
        stdin.write(entry.stdin.encode())
        stdin.seek(0)
        with _start(entry, stdin, own_group=own_group) as process:
            threading.Thread(
                target=_stop_on_request, args=[process, should_stop, own_group], daemon=True
            ).start()
            output = _tail(cast(IO[bytes], process.stdout))
    # A stopped run has no result, so only an error can carry its output.
    if process.returncode or should_stop():
        raise CommandFailed(process.returncode, output)
    return {"exit_code": process.returncode, "output": output}


def check_runnable(entries: Iterable[Entry]) -> None:
    """Raise `CannotRun`, naming each line with a user that this process cannot become, or no shell."""
    problems = []
    tried: set[str | None] = set()
    for entry in entries:
        try:
            account = find_account(entry.user)
            if account.switch and entry.user not in tried:
                _try_becoming(account)
                tried.add(entry.user)
            _require_shell(_environment(entry, account))
        except CannotRun as error:
            problems.append(f"line {entry.line}: {error}")
    if problems:
        raise CannotRun("\n  ".join(["This worker cannot run every line of the crontab:", *problems]))


def _start(entry: Entry, stdin: IO[bytes], *, own_group: bool) -> subprocess.Popen[bytes]:
    account = find_account(entry.user)
    environment = _environment(entry, account)
    shell, home = environment["SHELL"], environment["HOME"]
    try:
        return subprocess.Popen(
            # The shell gets the bytes of the file, whatever the worker's locale.
            [shell, "-c", entry.command.encode()],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={name.encode(): value.encode() for name, value in environment.items()},
            # Service accounts often have no home.
            cwd=home if os.path.isdir(home) else "/",
            start_new_session=own_group,
            **account.switch,
        )
    except OSError as error:
        raise CannotRun(
            f"Cannot start the shell {shell!r} as {account.name!r} in {home!r}: {error.strerror}. "
            f"Check the user, SHELL and HOME of line {entry.line}."
        ) from None


def _stop_on_request(
    process: subprocess.Popen[bytes], should_stop: Callable[[], bool], own_group: bool
) -> None:
    while process.returncode is None:
        if should_stop():
            with suppress(ProcessLookupError):
                if own_group:
                    os.killpg(process.pid, signal.SIGKILL)
                else:
                    os.killpg(os.getpgrp(), signal.SIGTERM)
            return
        time.sleep(0.05)


def _environment(entry: Entry, account: Account) -> dict[str, str]:
    # As in cron, the file may replace any of these but the user's name.
    names = {"LOGNAME": account.name, "USER": account.name}
    return {**_DEFAULTS, "HOME": account.home, **dict(entry.environment), **names}


def _tail(stream: IO[bytes]) -> str:
    tail = b""
    while chunk := stream.read(OUTPUT_TAIL_BYTES):
        tail = (tail + chunk)[-OUTPUT_TAIL_BYTES:]
    return storable_text(tail.decode(errors="replace"))


def _try_becoming(account: Account) -> None:
    # Being root proves nothing in a container that has dropped the capability.
    try:
        subprocess.run([_DEFAULTS["SHELL"], "-c", ":"], env={}, check=False, **account.switch)
    except OSError as error:
        raise CannotRun(
            f"Cannot become the user {account.name!r}: {error.strerror}. "
            "Run the worker as root, or as that user."
        ) from None


def _require_shell(environment: dict[str, str]) -> None:
    if not shutil.which(environment["SHELL"], path=environment["PATH"]):
        raise CannotRun(f"There is no shell {environment['SHELL']!r} here. Install it, or change SHELL.")

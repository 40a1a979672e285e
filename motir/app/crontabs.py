"""Crontab lines as jobs of an app."""

import logging
import os
from collections.abc import Iterable

import msgspec

from motir.crontab import CommandResult, Entry, InvalidCrontab, check_runnable, read_crontab, run_entry
from motir.domain.job_spec import JobSpec
from motir.domain.registry import Registry
from motir.domain.run import current_run
from motir.domain.schedule import Rules

log = logging.getLogger("motir.crontab")


class Crontabs:
    """The lines that one app has loaded. A handler holds its command and takes no arguments."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._entries: list[Entry] = []
        self._notices: list[str] = []

    def load(self, path: str | os.PathLike[str], *, system: bool) -> None:
        crontab, name = read_crontab(path, system=system), os.fspath(path)
        for entry in crontab.entries:
            if entry.id in self._registry.jobs:
                raise InvalidCrontab(
                    f"Line {entry.line} of the crontab {name!r} has the id {entry.id!r}, which another job "
                    "has already. Put '# id: another-name' above the line."
                )
        self._declare(crontab.entries, in_child=False)
        self._notices += [f"Crontab {name!r}: {notice}" for notice in crontab.notices]
        if crontab.default_zone:
            self._registry.machine_zone = crontab.default_zone

    def hand_to_worker(self) -> bytes:
        """Refuse lines that cannot run here, log the notices, and return what `inherit` takes."""
        check_runnable(self._entries)
        for notice in self._notices:
            log.warning("%s", notice)
        return msgspec.msgpack.encode(self._entries)

    def inherit(self, lines: bytes) -> None:
        """In a child process: the lines as its worker read them, whatever the files hold by now."""
        self._declare(msgspec.msgpack.decode(lines, type=list[Entry]), in_child=True)

    def _declare(self, entries: Iterable[Entry], *, in_child: bool) -> None:
        for entry in entries:
            self._registry.add(_job(entry, in_child))
            self._registry.commands.add(entry.id)
            self._entries.append(entry)


def _job(entry: Entry, in_child: bool) -> JobSpec:
    def command() -> CommandResult:
        # A child process is killed with its group. A worker's own process cannot be.
        run = current_run()
        return run_entry(entry, lambda: run.stop_requested, own_group=not in_child)

    rules = Rules.checked(entry.expression, entry.timezone, entry.catch_up, entry.overlap)
    return JobSpec.checked(
        entry.id, command, rules=rules, max_attempts=entry.max_attempts, timeout=entry.timeout
    )

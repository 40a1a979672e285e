"""Crontab files: reading them, running their commands, and writing them."""

from motir.crontab.entry import Crontab, Entry
from motir.crontab.errors import CannotRun, CommandFailed, InvalidCrontab
from motir.crontab.local_zone import machine_zone
from motir.crontab.reading import parse_crontab, read_crontab
from motir.crontab.running import CommandResult, check_runnable, run_entry
from motir.crontab.writing import Export, write_crontab

__all__ = [
    "CannotRun",
    "CommandFailed",
    "CommandResult",
    "Crontab",
    "Entry",
    "Export",
    "InvalidCrontab",
    "check_runnable",
    "machine_zone",
    "parse_crontab",
    "read_crontab",
    "run_entry",
    "write_crontab",
]

"""Writes schedules as crontab text. Expressions go out as written: python-crontab would change some."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from motir.crontab.options import format_options
from motir.domain.bounds import check_name, one_line
from motir.domain.schedule import Rules


@dataclass(frozen=True, slots=True)
class Export:
    """A schedule, and the shell command that is to stand for it."""

    id: str
    rules: Rules
    command: str = field(repr=False)
    timeout: float | None = None
    max_attempts: int = 1
    paused: bool = False


def write_crontab(schedules: Iterable[Export]) -> str:
    """A crontab that motir reads back to the same schedules.

    A schedule that is paused or that no line can express is commented out, with the reason.
    """
    lines = ["# Debian's cron ignores CRON_TZ, and runs every line in the machine's zone."]
    zone = None
    for schedule in schedules:
        lines.append("")
        if schedule.rules.timezone != zone:
            zone = schedule.rules.timezone
            lines.append(f"CRON_TZ={zone}")
        lines += map(one_line, _lines(schedule))
    return "\n".join(lines) + "\n"


def _lines(schedule: Export) -> list[str]:
    rules, id = schedule.rules, check_name("A schedule's id", schedule.id)
    fields = rules.cron.lower().split() if "@" in rules.cron else rules.cron.split()
    if len(fields) == 6 and fields[0] in ("0", "00"):
        del fields[0]
    job = " ".join([*fields, schedule.command.replace("%", r"\%")])
    if reason := _why_disabled(schedule, fields):
        return [f"# The schedule {id!r} is commented out: {reason}.", f"# {job}"]
    options = {
        "id": id,
        "catch_up": rules.catch_up,
        "overlap": rules.overlap,
        "timeout": schedule.timeout and f"{schedule.timeout:f}".rstrip("0").rstrip("."),
        "max_attempts": schedule.max_attempts,
    }
    return [*_caveats(rules, fields), format_options(options), job]


def _why_disabled(schedule: Export, fields: list[str]) -> str | None:
    if schedule.paused:
        return "it is paused"
    if len(fields) == 6:
        return "a crontab has no seconds field"
    if one_line(schedule.command) != schedule.command or r"\%" in schedule.command:
        return r"a crontab's command cannot hold a control character or a literal \%"
    return None


def _caveats(rules: Rules, fields: list[str]) -> list[str]:
    caveats = []
    if lost := [name for name in ("jitter", "max_delay", "deadline") if getattr(rules, name)]:
        caveats.append(f"# A crontab cannot express this schedule's {' and '.join(lost)}.")
    if re.search("[Ll#]", "".join(fields[2::2])):
        caveats.append("# motir reads the L or # in these days; the system's cron may not.")
    return caveats

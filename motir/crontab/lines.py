"""The syntax of one crontab line. Errors never quote a command or a value, which may hold a password."""

import re
from typing import NamedTuple

from crontab import CronItem  # type: ignore[import-untyped]

from motir.domain.cron import Cron
from motir.domain.errors import InvalidArgument

_VARIABLE = re.compile(r"([A-Za-z_][\w.-]*+)\s*+=\s*+(.*)")
_FIELD = r"[\w*?][\w*?,/#-]*+"
_JOB = re.compile(rf"(@\w++|(?=[\d*]){_FIELD}(?:\s++{_FIELD}){{4}})(?:\s++(.*))?")
_SIXTH_FIELD = re.compile(
    r"(?:[\d*?]|SUN|MON|TUE|WED|THU|FRI|SAT)(?:[\d*,/#L-]|SUN|MON|TUE|WED|THU|FRI|SAT)*+(?!\S)"
)
_USER = re.compile(r"([\w.@$-]++)\s++(.+)")


class JobLine(NamedTuple):
    expression: str
    user: str | None
    command: str
    stdin: str


def parse_variable(line: str) -> tuple[str, str] | None:
    """The name and value of `NAME = value`. As in cron, outer quotes go and nothing is expanded."""
    if not (match := _VARIABLE.fullmatch(line)):
        return None
    name, value = match.groups()
    if not value.startswith(("'", '"')):
        return name, value
    if len(value) < 2 or value[-1] != value[0]:
        raise InvalidArgument(
            f"The value of {name} starts with a quote but does not end with it. "
            "Close the quote, and put any comment on a line of its own."
        )
    return name, value[1:-1]


def parse_job(line: str, *, system: bool) -> JobLine:
    if not (match := _JOB.fullmatch(line)):
        raise InvalidArgument(
            "This is neither a job, a variable nor a comment. Write five time fields and a command "
            "('0 3 * * * backup'), NAME=value, or start the line with '#'."
        )
    expression, rest, user = " ".join(match[1].split()), match[2] or "", None
    if sixth := _SIXTH_FIELD.match(rest):
        raise InvalidArgument(
            f"{sixth[0]!r} looks like a sixth time field. A crontab line has five, with no seconds or year."
        )
    Cron(expression)
    if system:
        if not (columns := _USER.fullmatch(rest)):
            raise InvalidArgument("A system crontab needs a user and then a command after the schedule.")
        user, rest = columns.groups()
    # python-crontab's own line parser rewrites schedules and cuts commands at '#'.
    item = CronItem()
    item.set_command(rest, parse_stdin=True)
    if not item.command:
        raise InvalidArgument(f"There is no command after the schedule {expression!r}. Add one.")
    stdin = item.stdin or ""
    return JobLine(expression, user, item.command, stdin and stdin.removesuffix("\n") + "\n")


def is_job(text: str) -> bool:
    try:
        parse_job(text, system=False)
    except InvalidArgument:
        return False
    return True

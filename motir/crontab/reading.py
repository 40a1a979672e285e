"""Reads a crontab by cron's rules. A file with a bad line is refused whole, with every such line named."""

import os
import re
from pathlib import Path
from typing import Any

from motir.crontab.entry import Crontab, Entry
from motir.crontab.errors import InvalidCrontab
from motir.crontab.ids import with_ids
from motir.crontab.lines import is_job, parse_job, parse_variable
from motir.crontab.local_zone import machine_zone
from motir.crontab.options import parse_options
from motir.domain.errors import InvalidArgument
from motir.domain.zones import load_zone

_VARIABLE_NOTICES = {
    "MAILTO": "MAILTO sends nothing. The exit code and the end of the output go to the run's history.",
    "TZ": "TZ is passed to commands and does not move their times. CRON_TZ does that.",
}


def read_crontab(
    path: str | os.PathLike[str], *, system: bool = False, timezone: str | None = None
) -> Crontab:
    """Read a UTF-8 file. The options are those of `parse_crontab`."""
    name = f"The crontab {os.fspath(path)!r}"
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidCrontab(f"{name} cannot be opened: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidCrontab(f"{name} is not UTF-8 text at line {line}. Save it as UTF-8.") from None
    return parse_crontab(text, system=system, timezone=timezone, name=name)


def parse_crontab(
    text: str, *, system: bool = False, timezone: str | None = None, name: str = "The crontab"
) -> Crontab:
    """`system` expects a user column. `timezone` stands in for the machine's zone."""
    if timezone is not None:
        load_zone(timezone)
    reader = _Reader(system, timezone)
    problems = []
    # Not splitlines(), which also breaks at characters that a command may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        try:
            reader.read(number, line.strip())
        except InvalidArgument as error:
            problems.append(f"line {number}: {error}")
    if reader.options:
        problems.append(f"line {reader.options_line}: No job follows these options. Put them above its line.")
    if problems:
        raise InvalidCrontab("\n  ".join([f"{name} has lines that cannot be read:", *problems]))
    if not reader.entries:
        reader.notices.append("There is no job line in it.")
    return Crontab(with_ids(reader.entries), tuple(reader.notices), reader.default_zone)


class _Reader:
    """Carries variables and options down to the job lines that they apply to."""

    def __init__(self, system: bool, timezone: str | None) -> None:
        self.entries: list[Entry] = []
        self.notices: list[str] = []
        self.options: dict[str, Any] = {}
        self.options_line = 0
        self.default_zone: str | None = None
        self._system = system
        self._timezone = timezone
        self._variables: dict[str, str] = {}
        self._id_lines: dict[str, int] = {}

    def read(self, number: int, line: str) -> None:
        if "\0" in line:
            raise InvalidArgument("This line holds a NUL character. Save the file as UTF-8 text.")
        if line.startswith("#"):
            self._comment(number, line.lstrip("#").strip())
        elif variable := parse_variable(line):
            self._variable(number, *variable)
        elif line:
            self._job(number, line)

    def _comment(self, number: int, text: str) -> None:
        if self.options and is_job(text):
            # Otherwise the next job would silently take over a disabled job's id and history.
            self._notice(self.options_line, f"These options are ignored: line {number} is commented out.")
            self.options = {}
        for name, value in parse_options(text):
            if name in self.options:
                raise InvalidArgument(f"{name} is set twice for the same job. Remove one.")
            self.options[name] = value
            self.options_line = number

    def _variable(self, number: int, name: str, value: str) -> None:
        if name == "CRON_TZ" and value:
            load_zone(value)
        if name in _VARIABLE_NOTICES:
            self._notice(number, _VARIABLE_NOTICES[name])
        self._variables[name] = value

    def _job(self, number: int, line: str) -> None:
        options, self.options = self.options, {}
        job = parse_job(line, system=self._system)
        id = options.pop("id", "")
        if id and self._id_lines.setdefault(id, number) != number:
            raise InvalidArgument(f"The id {id!r} is taken by line {self._id_lines[id]}. Choose another.")
        if job.stdin and re.search(r"""\+["']?$""", job.command):
            self._notice(number, r"The command ends at its first %, as in cron. Write \% for a percent sign.")
        if "\N{NO-BREAK SPACE}" in job.command:
            self._notice(number, "The command holds a no-break space, which the shell reads as a letter.")
        if not self._system and job.command.split()[0] == "root":
            self._notice(number, "'root' is read as the command. If it is a user column, pass --system.")
        environment = tuple(self._variables.items())
        self.entries.append(
            Entry(number, id, timezone=self._zone(), environment=environment, **job._asdict(), **options)
        )

    def _zone(self) -> str:
        if zone := self._variables.get("CRON_TZ"):
            return zone
        self.default_zone = self.default_zone or self._timezone or machine_zone()
        return self.default_zone

    def _notice(self, number: int, text: str) -> None:
        self.notices.append(f"line {number}: {text}")

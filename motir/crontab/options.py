"""The comment above a job line that sets its options: `# id: backup, timeout: 10m`."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from motir.domain.bounds import check_choice, check_integer, check_name
from motir.domain.clock import as_seconds
from motir.domain.errors import InvalidArgument
from motir.domain.states import CatchUp, Overlap

_NAME = re.compile(r"([\w-]++)\s*+[:=]\s*+")
_OPTION = re.compile(_NAME.pattern + r'(?:"((?:[^"]|"")*+)"|([^\s,"]++))[\s,]*+')
_OPTIONS = re.compile(f"(?:{_OPTION.pattern})+")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)([smhd]?)")
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def _timeout(text: str) -> float:
    if not (match := _DURATION.fullmatch(text)):
        raise InvalidArgument(f"timeout must be a length of time, such as 90, 10m or 2h, not {text!r}.")
    return as_seconds("timeout", float(match[1]) * _UNIT_SECONDS[match[2]])


def _max_attempts(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text):
        raise InvalidArgument(f"max_attempts must be a whole number, such as 3, not {text!r}.")
    return check_integer("max_attempts", int(text), least=1)


_READERS: dict[str, Callable[[str], object]] = {
    "id": lambda text: check_name("id", text),
    "catch_up": lambda text: check_choice("catch_up", text, CatchUp).value,
    "timeout": _timeout,
    "overlap": lambda text: check_choice("overlap", text, Overlap).value,
    "max_attempts": _max_attempts,
}


def parse_options(comment: str) -> list[tuple[str, Any]]:
    """The options that a comment's text sets; none if it is prose.

    A comment that starts with an option's name, or a near miss of one, is never taken for prose.
    """
    start = _NAME.match(comment)
    if not start or not get_close_matches(start[1].lower(), _READERS, cutoff=0.85):
        return []
    if not _OPTIONS.fullmatch(comment):
        raise InvalidArgument(
            f"This comment starts like an option ({start[1]!r}) but is not a list of them. "
            "Write '# id: backup, timeout: 10m', or reword the comment."
        )
    return [
        _read(name.lower(), bare or quoted.replace('""', '"'))
        for name, quoted, bare in _OPTION.findall(comment)
    ]


def format_options(options: Mapping[str, object]) -> str:
    """The comment that `parse_options` reads back. Options that are None are left out."""
    return "# " + ", ".join(
        f"{name}: {_quote(str(value))}" for name, value in options.items() if value is not None
    )


def _read(name: str, text: str) -> tuple[str, object]:
    if name not in _READERS:
        raise InvalidArgument(f"Unknown option {name!r}. The options are {', '.join(_READERS)}.")
    return name, _READERS[name](text)


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(r'[\s,"]', text) else text

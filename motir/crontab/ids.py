"""Ids for the lines that have none: readable, and the same wherever the line stands."""

import re
from collections import Counter
from dataclasses import replace
from hashlib import blake2b

from motir.crontab.entry import Entry

_PREAMBLE = re.compile(r"""(?:cd\s++[^;&]++(?:&&|;)\s*+|\w++=(?:"[^"]*+"|'[^']*+'|\\.|\S)*+\s*+)*+""")
_SCRIPT = re.compile(r"(?<!\S)[\w./~-]++(?<=\.(?:py|sh|rb|pl|js))(?!\S)")


def with_ids(entries: list[Entry]) -> tuple[Entry, ...]:
    """An id follows the command and its user, so that a line keeps its history when its time is edited.

    Lines that share a command are told apart by schedule and variables, and exact copies by a number.
    """
    sharing = Counter(_work(entry) for entry in entries if not entry.id)
    copies: Counter[str] = Counter()
    named = []
    for entry in entries:
        if entry.id:
            named.append(entry)
            continue
        identity: list[object] = [_work(entry)]
        if sharing[_work(entry)] > 1:
            # Not entry.timezone: machines that disagree on their zone must still agree on the id.
            identity += [entry.expression, sorted(entry.environment)]
        name = f"{_program(entry.command)}-{blake2b(ascii(identity).encode(), digest_size=4).hexdigest()}"
        copies[name] += 1
        named.append(replace(entry, id=name if copies[name] == 1 else f"{name}-{copies[name]}"))
    return tuple(named)


def _work(entry: Entry) -> tuple[str | None, str, str]:
    return entry.user, entry.command, entry.stdin


def _program(command: str) -> str:
    """The program's name and its script's. Other arguments may be passwords, and ids are stored."""
    program, *arguments = _PREAMBLE.sub("", command, count=1).split(maxsplit=1) or [""]
    paths = [re.split("[;&|<>=]", program)[0], *_SCRIPT.findall("".join(arguments))[:1]]
    names = " ".join(path.rpartition("/")[2] for path in paths)
    return "-".join(re.findall(r"\w[\w.]*", names, re.ASCII))[:60] or "command"

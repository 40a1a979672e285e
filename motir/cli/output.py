"""What reaches the terminal. Stored text is escaped here, and an id is never cut or folded."""

import dataclasses
import json
import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

import typer

from motir.domain.bounds import one_line
from motir.domain.spans import span

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most rows to print.")]
ROWS = 50

_COLOURS = {
    **dict.fromkeys(("ok", "succeeded"), "green"),
    **dict.fromkeys(("warning", "paused", "late", "skipped", "interrupted", "cancelled"), "yellow"),
    **dict.fromkeys(("problem", "overdue", "failing", "dead", "failed", "timed_out", "lost"), "red"),
    **dict.fromkeys(("missed", "unclaimed"), "red"),
}
_COLOURED = ("STATE", "STATUS")


class Row(NamedTuple):
    """`notes` go under the cells, one to a line."""

    cells: Sequence[object]
    notes: Sequence[str] = ()


def say(text: str = "", *, err: bool = False) -> None:
    typer.echo(one_line(text), err=err)


def prose(text: str, first: str = "", rest: str | None = None) -> None:
    """Wrapped between words. `first` begins the first line, and `rest` the others."""
    lines = textwrap.wrap(
        one_line(text),
        shutil.get_terminal_size().columns,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    typer.echo("\n".join(lines))


def block(text: str) -> None:
    """Many lines, indented so that none can pass for motir's own."""
    for line in text.rstrip("\n").split("\n"):
        say(f"    {line.expandtabs()}")


def table(headings: Sequence[str], rows: Iterable[Row]) -> None:
    from rich.cells import cell_len

    body = [
        (["-" if cell is None else one_line(str(cell)) for cell in cells], notes) for cells, notes in rows
    ]
    lines = [(list(headings), ()), *body]
    # One very long id moves the rest of its own row, not of every row.
    widths = [
        max(size for cells, _ in lines if (size := cell_len(cells[place])) <= 28)
        for place in range(len(headings))
    ]
    for cells, notes in lines:
        padded = [
            (coloured(cell) if heading in _COLOURED else cell) + " " * (width - cell_len(cell))
            for heading, cell, width in zip(headings, cells, widths, strict=True)
        ]
        if cell_len(cells[0]) > widths[0] and sys.stdout.isatty():
            padded[0] += "\n" + " " * widths[0]  # in a pipe, a row stays one line
        typer.echo("  ".join(padded).rstrip())
        for note in notes:
            prose(note, "    ")


def fields(values: Mapping[str, object]) -> None:
    """Names and values, without those that are None."""
    given = {name: value for name, value in values.items() if value is not None}
    width = max(map(len, given))
    for name, value in given.items():
        say(f"{name:<{width}}  {value}")


def titled(status: str, title: str) -> None:
    typer.echo(f"{coloured(status)}  {one_line(title)}")


@contextmanager
def even_if_unread() -> Iterator[None]:
    """For a command whose exit status is its answer: a closed pipe must not change that."""
    try:
        yield
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:  # Python flushes once more at exit
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def coloured(word: str) -> str:
    colour = None if os.environ.get("NO_COLOR") else _COLOURS.get(word)
    return typer.style(word, fg=colour) if colour else word


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, default=_plain))


def as_dict(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _plain(value: object) -> object:
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else as_dict(value)


def inline(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def more(items: Sequence[object], limit: int, how: str = "Raise --limit") -> None:
    """On standard error, so that it is seen beside --json too."""
    if len(items) > limit:
        say(f"There are more than these {limit:,}. {how} to see them.", err=True)


def command(schema: str, words: str, argument: object = None) -> str:
    """A command line to copy. It never holds the URL, and so no password."""
    parts, last = ["motir", *words.split()], [] if argument is None else [str(argument)]
    where = [] if schema == "motir" else ["--schema", schema]
    if str(argument).startswith("-") and not parts[-1].startswith("--"):
        return shlex.join([*parts, *where, "--", *last])
    return shlex.join([*parts, *last, *where])


def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def relative(time: datetime | None, now: datetime) -> str | None:
    if time is None:
        return None
    ahead = (time - now).total_seconds()
    return f"in {span(ahead)}" if ahead > 0 else f"{span(ahead)} ago"


def moment(time: datetime | None, now: datetime) -> str | None:
    return None if time is None else f"{stamp(time)} ({relative(time, now)})"

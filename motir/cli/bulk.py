"""Changes to many things at once: the question before, and the progress during."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated

import typer

from motir.cli.output import say
from motir.domain.bounds import one_line
from motir.domain.errors import InvalidArgument

DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

_LONG = 2000


def approved(action: str, *, dry_run: bool, yes: bool) -> bool:
    """Whether to go on with an action such as "retry 3 jobs". It never waits on anything but a terminal."""
    if dry_run:
        say(f"Would {action}. Nothing was changed.")
        return False
    if not yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise InvalidArgument(
                f"This would {action}, and there is no terminal to ask. Add --yes, or --dry-run."
            )
        typer.confirm(one_line(f"{action[0].upper()}{action[1:]}?"), abort=True, err=True)
    return True


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number done: a bar on a terminal, a line for each tenth in a log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    done = 0
    drawn = total >= _LONG and sys.stderr.isatty()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task(label, total=total)

    def advance(reached: int) -> None:
        nonlocal done
        if total >= _LONG and not drawn and reached * 10 // total > done * 10 // total:
            say(f"{label}: {reached:,} of {total:,}", err=True)
        done = reached
        bar.update(task, completed=done)

    with bar if drawn else nullcontext():
        try:
            yield advance
        except BaseException:
            if done:
                say(f"Stopped after {done:,} of {total:,}. Run it again for the rest.", err=True)
            raise

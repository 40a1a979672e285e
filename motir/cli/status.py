"""`motir status` and `motir health`."""

from typing import TYPE_CHECKING

import typer

from motir.cli import options, output
from motir.cli.connecting import PATIENCE, Timeout, connected, overview, with_app
from motir.cli.fleet import print_queues, workers_in_short
from motir.cli.output import Json, Limit
from motir.cli.problems import print_problems
from motir.domain.errors import MotirError

if TYPE_CHECKING:
    from motir.app.application import App

_QUEUES_SHOWN = 10


@with_app
def status(app: "App", limit: Limit = 5, as_json: Json = False) -> None:
    """Show what is wrong and why, then workers and queues."""
    reads = overview(app)
    problems, workers, queues = reads.problems(limit), reads.workers(), reads.queues()
    if as_json:
        output.print_json({"health": problems, "workers": workers, "queues": queues})
        return
    print_problems(app, problems, limit)
    output.say()
    output.say(workers_in_short(workers))
    output.say()
    print_queues(sorted(queues, key=lambda queue: -(queue.oldest_due_age or 0))[:_QUEUES_SHOWN])
    output.more(queues, _QUEUES_SHOWN, f"Run `{output.command(app.schema, 'queues')}`")


def health(
    limit: Limit = 20,
    as_json: Json = False,
    url: options.Url = None,
    schema: options.Schema = "motir",
    timeout: Timeout = PATIENCE,
) -> None:
    """For monitors: exit 0 if ok, 1 if not, 2 if it cannot tell."""
    try:
        with connected(url, schema, timeout) as app:
            problems = overview(app).verdict(limit)
            with output.even_if_unread():
                if as_json:
                    output.print_json(problems)
                else:
                    print_problems(app, problems, limit)
    except Exception as error:  # an uncaught one would exit 1, which is a verdict
        cause = str(error) if isinstance(error, MotirError) else f"{type(error).__name__}: {error}"
        with output.even_if_unread():
            output.say(f"Error: Cannot tell. {cause}", err=True)
            if as_json:
                output.print_json({"ok": None, "error": cause})
        raise typer.Exit(2) from None
    raise typer.Exit(0 if problems.ok else 1)

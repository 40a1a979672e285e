"""The entry point: the list of commands, and how an error reaches the user."""

import sys
import traceback

import typer

from motir.cli.dev import dev
from motir.cli.migrate import migrate
from motir.cli.worker import worker
from motir.domain.errors import MotirError

cli = typer.Typer(
    help="Cron for applications that run on several machines, with the job queue under it, in PostgreSQL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, passwords included
)
for command in (dev, worker, migrate):
    cli.command(rich_help_panel="Run")(command)


def main() -> None:
    try:
        cli(prog_name="motir")
    except MotirError as error:
        if cause := error.__cause__:
            # The fault is in the user's own code: show their frames, from their module on.
            frames = cause.__traceback__
            while frames and frames.tb_frame.f_code.co_name != "<module>":
                frames = frames.tb_next
            traceback.print_exception(type(cause), cause, frames)
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)

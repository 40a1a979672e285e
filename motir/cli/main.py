"""The entry point: the list of commands, and how an error reaches the user."""

import io
import sys
import traceback
from typing import Annotated

import typer

from motir.cli.cron import cron
from motir.cli.crontab import crontab
from motir.cli.dev import dev
from motir.cli.doctor import doctor
from motir.cli.fleet import queues, workers
from motir.cli.jobs import jobs
from motir.cli.migrate import migrate
from motir.cli.schedules import schedules
from motir.cli.status import health, status
from motir.cli.web import web
from motir.cli.worker import worker
from motir.domain.errors import MotirError

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # loading Rich would double the time that --help takes
    pretty_exceptions_enable=False,  # they would show local variables, passwords included
)
for command in (dev, worker, web, migrate):
    cli.command()(command)
cli.add_typer(crontab, name="crontab")
for operation in (status, health, doctor, workers, cron):
    cli.command()(operation)
for name, group in {"schedules": schedules, "jobs": jobs, "queues": queues}.items():
    cli.add_typer(group, name=name)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"motir {version('motir')}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Cron for applications that run on several machines, with the job queue under it, in PostgreSQL."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # stored text may not fit the locale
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

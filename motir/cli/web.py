"""`motir web`."""

from contextlib import closing
from threading import Event
from typing import Annotated

import typer

from motir.cli import options
from motir.cli.worker import exit_quietly_on_signals


def web(
    port: Annotated[int | None, typer.Option(help="Default: 8642, or a free one if that is taken.")] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="MOTIR_WEB_TOKEN", help="The password. Prefer the variable, which `ps` hides."),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Show everything, change nothing.")] = False,
    url: options.Url = None,
    schema: options.Schema = "motir",
) -> None:
    """Serve the dashboard until Ctrl-C. It needs only the database."""
    exit_quietly_on_signals()
    from motir.app.application import App
    from motir.services.schema import require_current
    from motir.web import serve_in_background

    with (
        closing(App(url, schema=schema)) as app,
        serve_in_background(app, port, host=host, token=token, read_only=read_only) as address,
    ):
        with app.database.repository() as repository:
            require_current(app.database, repository.connection())
        typer.echo(f"Dashboard: {address}")
        Event().wait()

"""`motir migrate`."""

from typing import Annotated

import typer

from motir.cli import options


def migrate(
    app: Annotated[
        str | None, typer.Argument(metavar="[APP]", help="Take the URL and schema from this app.")
    ] = None,
    url: options.Url = None,
    schema: Annotated[
        str | None, typer.Option(help="The PostgreSQL schema for motir's tables. Default: motir.")
    ] = None,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL, and connect to nothing.")] = False,
) -> None:
    """Create or upgrade motir's tables. Safe to run again, and from several machines at once."""
    from motir.app.application import App
    from motir.app.loading import load_app
    from motir.repository.migrating import upgrade_script
    from motir.services import schema as service

    loaded = load_app(app) if app else App()
    with loaded.override(url=url, schema=schema):
        if sql:
            typer.echo(upgrade_script(loaded.schema), nl=False)
            return
        before, after = service.migrate(loaded.database)
        state = "already at" if before == after else "now at"
        typer.echo(f"Schema {loaded.schema!r} is {state} revision {after}.")

"""`motir crontab`."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import options

if TYPE_CHECKING:
    from motir.crontab import Entry

crontab = typer.Typer(help="Check a crontab file, or write schedules as one.", no_args_is_help=True)


@crontab.command()
def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The crontab.")],
    system: options.System = False,
    timezone: Annotated[str | None, typer.Option(help="A zone to stand in for this machine's.")] = None,
    count: Annotated[int, typer.Option(min=0, max=1000, help="Fires to show for each line.")] = 3,
) -> None:
    """Explain each line, with its next fires. Runs nothing, and needs no database."""
    from motir.crontab import read_crontab
    from motir.domain.bounds import one_line

    read, now = read_crontab(file, system=system, timezone=timezone), datetime.now(UTC)
    for entry in read.entries:
        typer.echo("\n".join(map(one_line, _explanation(entry, now, count))) + "\n")
    for notice in read.notices:
        typer.echo(f"Note: {notice}")


@crontab.command()
def export(
    app: Annotated[
        str | None,
        typer.Argument(metavar="[APP]", help="Write what this app declares. Default: what is stored."),
    ] = None,
    command: Annotated[
        str, typer.Option(help="The command of each line. {id} stands for the schedule's id.")
    ] = "motir schedules run -- {id}",
    url: options.Url = None,
    schema: options.Schema = "motir",
) -> None:
    """Print schedules as a crontab."""
    from motir.app.application import App
    from motir.app.loading import load_app
    from motir.crontab import Export, write_crontab
    from motir.domain.schedule import Rules

    if app:
        found = [(id, declared.rules, False) for id, declared in load_app(app).registry.schedules().items()]
    else:
        found = [
            (
                s.id,
                Rules(s.cron, s.timezone, s.catch_up, s.overlap, s.jitter, s.max_delay, s.deadline),
                s.paused,
            )
            for s in App(url, schema=schema).schedules.list()
        ]
    exports = [
        Export(id, rules, command.replace("{id}", shlex.quote(id)), paused=paused)
        for id, rules, paused in found
    ]
    typer.echo(write_crontab(exports), nl=False)


def _explanation(entry: "Entry", now: datetime, count: int) -> Iterator[str]:
    from motir.domain.cron import Cron
    from motir.domain.zones import load_zone

    cron, zone = Cron(entry.expression, entry.timezone), load_zone(entry.timezone)
    timeout = f", timeout: {entry.timeout:g}s" if entry.timeout else ""
    fires = [f"{fire.astimezone(zone):%a %Y-%m-%d %H:%M %Z}" for fire in islice(cron.fires_after(now), count)]
    facts = {
        "schedule": f"{entry.expression} in {entry.timezone}",
        "meaning": cron.explain(),
        "user": entry.user,
        "command": entry.command,
        "input": entry.stdin,
        "variables": ", ".join(name for name, _ in entry.environment),
        "options": f"catch_up: {entry.catch_up}, overlap: {entry.overlap}, "
        f"max_attempts: {entry.max_attempts}{timeout}",
        "next": ", ".join(fires),
    }
    yield f"Line {entry.line}: {entry.id}"
    yield from (f"  {name:<10}{value}" for name, value in facts.items() if value)

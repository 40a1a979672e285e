"""`motir cron`."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import output, parsing
from motir.cli.output import Json, Row
from motir.domain.spans import span

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo


def cron(
    expression: Annotated[str, typer.Argument(metavar="EXPR", help='In quotes, such as "0 7 * * MON-FRI".')],
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")] = "UTC",
    count: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Fires to show.")] = 5,
    after: Annotated[str, typer.Option(metavar="TIME", help="Show the fires after this time.")] = "now",
    as_json: Json = False,
) -> None:
    """Explain a cron expression and show its next fires. Needs no database."""
    from motir.domain.cron import Cron

    schedule = Cron(expression, timezone)
    start = parsing.instant("--after", after, datetime.now(UTC))
    fires = [
        (fire, fire.astimezone(schedule.zone), _clock_change(schedule.zone, earlier, fire))
        for earlier, fire in pairwise([start, *islice(schedule.fires_after(start), count)])
    ]
    if as_json:
        listed = [{"at": at, "local": local.isoformat(), "clock_change": note} for at, local, note in fires]
        output.print_json(
            {"cron": expression, "timezone": timezone, "explanation": schedule.explain(), "fires": listed}
        )
        return
    output.prose(f"{schedule.explain()} ({timezone})")
    output.say()
    output.table(
        ("LOCAL TIME", "UTC"),
        (
            Row((f"{local:%a %Y-%m-%d %H:%M:%S %Z}", output.stamp(at)), [note] if note else [])
            for at, local, note in fires
        ),
    )


def _clock_change(zone: "ZoneInfo", earlier: datetime, fire: datetime) -> str | None:
    local = fire.astimezone(zone)
    offset = local.utcoffset() or timedelta()
    notes = []
    if shift := (offset - (earlier.astimezone(zone).utcoffset() or timedelta())).total_seconds():
        notes.append(f"the clocks go {'forward' if shift > 0 else 'back'} {span(shift)} before this fire")
    if local.replace(fold=1 - local.fold).utcoffset() != offset:
        notes.append(f"{local:%H:%M} comes twice, and this is the {'second' if local.fold else 'first'}")
    return f"Clock change: {'; '.join(notes)}." if notes else None

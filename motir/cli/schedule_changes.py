"""`motir schedules put`, `delete`, `pause`, `resume`, `run` and `backfill`."""

from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import bulk, output, parsing
from motir.cli.bulk import DryRun, Yes
from motir.cli.connecting import with_app
from motir.cli.jobs import Kwargs, report_enqueued
from motir.cli.output import Json, command, stamp
from motir.domain.errors import InvalidArgument, NotFound, did_you_mean
from motir.domain.phrases import counted

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.domain.schedule import Schedule

ScheduleId = Annotated[str, typer.Argument(metavar="ID", help="The schedule's id.")]

_BACKFILL_BATCH = 2000


def _duration(help: str) -> object:
    return typer.Option(metavar="DURATION", help=help)


def existing(app: "App", id: str) -> "Schedule":
    if schedule := app.schedules.get(id):
        return schedule
    near = [schedule.id for schedule in app.schedules.list(after=id[:2], limit=500)]
    advice = did_you_mean(id, near) or f" See: {command(app.schema, 'schedules list')}"
    raise NotFound(f"There is no schedule {id!r}.{advice}")


@with_app
def put(
    app: "App",
    id: ScheduleId,
    job: Annotated[str, typer.Option(metavar="ID", help="A job that a worker has declared.")],
    cron: Annotated[str, typer.Option(metavar="EXPR", help='In quotes, such as "0 7 * * *".')],
    catch_up: Annotated[str, typer.Option(help="Which missed fires still run: all, latest or skip.")],
    timezone: Annotated[str, typer.Option(metavar="ZONE")] = "UTC",
    kwargs: Kwargs = "{}",
    workspace: Annotated[str | None, typer.Option(metavar="ID")] = None,
    overlap: Annotated[str, typer.Option(help="While a fire is unfinished: allow, skip or queue.")] = "allow",
    jitter: Annotated[str | None, _duration("Start each fire up to this much later.")] = None,
    max_delay: Annotated[str | None, _duration("Drop a fire that has not started by then.")] = None,
    deadline: Annotated[str | None, _duration("Overdue if a fire has no success by then.")] = None,
) -> None:
    """Create a schedule, or replace all of it."""
    verb = "Replaced" if app.schedules.get(id) else "Created"
    app.schedules.put(
        id,
        job=job,
        cron=cron,
        catch_up=catch_up,
        timezone=timezone,
        kwargs=parsing.json_object("--kwargs", kwargs),
        workspace_id=workspace,
        overlap=overlap,
        jitter=parsing.optional_duration("--jitter", jitter),
        max_delay=parsing.optional_duration("--max-delay", max_delay),
        deadline=parsing.optional_duration("--deadline", deadline),
    )
    output.prose(f"{verb} {id}. {_next_fire(app, id)}")


def _next_fire(app: "App", id: str) -> str:
    schedule = existing(app, id)
    if schedule.paused:
        return "It is paused."
    return f"Next fire: {output.moment(schedule.next_fire_at, app.clock.now())}."


@with_app
def delete(app: "App", id: ScheduleId) -> None:
    """Delete a schedule. Fires that are already queued still run."""
    existing(app, id)
    app.schedules.delete(id)
    output.say(f"Deleted {id}.")


@with_app
def pause(app: "App", id: ScheduleId) -> None:
    """Stop firing until resumed, through restarts and deploys."""
    app.schedules.pause(id)
    output.say(f"Paused {id}. Fires that are already queued still run.")


@with_app
def resume(app: "App", id: ScheduleId) -> None:
    """Fire again from now. The fires of the pause are not run."""
    said = f"Resumed {id}" if existing(app, id).paused else f"{id} was not paused"
    app.schedules.resume(id)
    output.prose(f"{said}. {_next_fire(app, id)}")


@with_app
def run(app: "App", id: ScheduleId, as_json: Json = False) -> None:
    """Run it once more, now. This uses up no fire."""
    report_enqueued(app, app.schedules.run_now(id), as_json)


@with_app
def backfill(
    app: "App",
    id: ScheduleId,
    start: Annotated[
        str, typer.Option("--from", metavar="TIME", help="2027-03-01T07:00Z, or 2d for 2 days ago.")
    ],
    end: Annotated[str, typer.Option("--to", metavar="TIME")] = "now",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Enqueue the past fires of a range, both ends included. A fire that has a job is left alone."""
    from motir.domain.clock import INSTANT
    from motir.domain.results import Enqueued

    now = app.clock.now()
    first, last = parsing.instant("--from", start, now), parsing.instant("--to", end, now)
    if first > last:
        raise InvalidArgument(f"--from ({stamp(first)}) is after --to ({stamp(last)}). Swap them.")
    fires = app.schedules.fires_to_backfill(id, first - INSTANT, last)
    if not fires:
        output.prose(f"{id} has no fire from {stamp(first)} to {stamp(last)}.")
        return
    action = f"backfill {counted(len(fires), 'fire')} of {id}, {stamp(fires[0])} to {stamp(fires[-1])}"
    if not bulk.approved(action, dry_run=dry_run, yes=yes):
        return
    added = 0
    with bulk.progress("Backfilled", len(fires)) as advance:
        for done in range(0, len(fires), _BACKFILL_BATCH):
            batch = fires[done : done + _BACKFILL_BATCH]
            results = app.schedules.backfill(id, batch[0] - INSTANT, batch[-1])
            added += sum(isinstance(result, Enqueued) for result in results)
            advance(done + len(batch))
    kept = f" {len(fires) - added:,} already had a job." if added < len(fires) else ""
    output.say(f"Enqueued {counted(added, 'fire')}.{kept}")

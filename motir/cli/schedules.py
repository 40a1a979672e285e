"""`motir schedules list` and `show`."""

import shlex
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from motir.cli import output
from motir.cli import schedule_changes as changes
from motir.cli.connecting import overview, with_app
from motir.cli.jobs import last_error
from motir.cli.output import ROWS, Json, Limit, Row, moment, relative
from motir.cli.problems import causes_of, explain
from motir.domain.bounds import check_name
from motir.domain.errors import InvalidArgument, InvalidCron
from motir.domain.spans import span

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.domain.fire_history import Fire
    from motir.domain.health import HealthEntry
    from motir.domain.schedule import Schedule

schedules = typer.Typer(help="List, inspect, change and rerun schedules.", no_args_is_help=True)


@schedules.command("list")
@with_app
def list_schedules(
    app: "App",
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Only ids that hold this text.")] = None,
    problems: Annotated[bool, typer.Option("--problems", help="Only the overdue and failing.")] = False,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Only those of this job.")] = None,
    workspace: Annotated[str | None, typer.Option(metavar="ID", help="Only those of this workspace.")] = None,
    after: Annotated[str | None, typer.Option(metavar="ID", help="Start after this id.")] = None,
    limit: Limit = ROWS,
    as_json: Json = False,
) -> None:
    """List schedules by id, with their health."""
    if sum((search is not None, problems, (job, workspace) != (None, None))) > 1:
        raise InvalidArgument("Choose one of --search, --problems, and --job or --workspace.")
    reads, after = overview(app), after and check_name("--after", after)
    if problems:
        ids = reads.unhealthy(after or "", limit + 1)
        named = reads.schedules_named(ids)
        found = [named[id] for id in ids if id in named]
    elif search is not None:
        found = reads.search_schedules(check_name("--search", search), after=after, limit=limit + 1)
    else:
        found = app.schedules.list(job=job, workspace_id=workspace, after=after, limit=limit + 1)
    health, now = reads.health_of([schedule.id for schedule in found[:limit]]), app.clock.now()
    page = [(schedule, health[schedule.id]) for schedule in found if schedule.id in health]
    if as_json:
        output.print_json([_record(*pair) for pair in page])
    elif page:
        output.table(("ID", "STATUS", "CRON", "LAST SUCCESS", "NEXT"), [_row(*pair, now) for pair in page])
    else:
        output.say("No schedule matches.")
    if page:
        output.more(found, limit, f"Add --after {shlex.quote(page[-1][0].id)}, or raise --limit,")


def _record(schedule: "Schedule", health: "HealthEntry") -> dict[str, Any]:
    judged = ("status", "reason", "last_started_at", "last_success_at")
    return output.as_dict(schedule) | {name: getattr(health, name) for name in judged}


def _row(schedule: "Schedule", health: "HealthEntry", now: datetime) -> Row:
    place = "" if schedule.timezone == "UTC" else f" {schedule.timezone.rpartition('/')[2]}"
    times = (relative(time, now) for time in (health.last_success_at, health.next_fire_at))
    return Row(
        (schedule.id, health.status, schedule.cron + place, *times), [health.reason] if health.reason else []
    )


@schedules.command()
@with_app
def show(
    app: "App",
    id: changes.ScheduleId,
    count: Annotated[int, typer.Option("--fires", min=1, max=1000, help="Recent fires to show.")] = 10,
    as_json: Json = False,
) -> None:
    """Show its rules, recent fires, and what is wrong."""
    schedule, reads, now = changes.existing(app, id), overview(app), app.clock.now()
    health, fires = reads.health_of([id])[id], reads.recent_fires([id], count)[id][::-1]
    causes = causes_of(app, [health]).get(id, [])
    if as_json:
        output.print_json(_record(schedule, health) | {"causes": causes, "fires": fires})
        return
    output.fields(
        {
            "Schedule": f"{id} ({'declared in code' if schedule.declared else 'put at run time'})",
            "Status": health.status,
            "Job": schedule.job_id,
            "Cron": f"{schedule.cron} ({schedule.timezone})",
            "In words": _in_words(schedule),
            "Rules": _rules(schedule),
            "Arguments": output.inline(schedule.kwargs) if schedule.kwargs else None,
            "Workspace": schedule.workspace_id,
            "Last start": moment(health.last_started_at, now) or "never",
            "Last success": moment(health.last_success_at, now) or "never",
            "Next fire": moment(health.next_fire_at, now),
        }
    )
    if fires:
        output.say()
        output.table(("FIRE", "WHEN", "STATUS", "JOB"), [_fire_row(app, fire, now) for fire in fires])
    if not health.ok:
        output.say()
        output.titled(health.status, id)
        explain(app, health, causes)


def _in_words(schedule: "Schedule") -> str | None:
    from motir.domain.cron import Cron

    with suppress(InvalidCron):  # health reports it
        return Cron(schedule.cron).explain()
    return None


def _rules(schedule: "Schedule") -> str:
    limits = {"jitter": schedule.jitter, "max delay": schedule.max_delay, "deadline": schedule.deadline}
    given = [f"{name} {span(seconds)}" for name, seconds in limits.items() if seconds]
    return ", ".join([f"catch up {schedule.catch_up}", f"overlap {schedule.overlap}", *given])


def _fire_row(app: "App", fire: "Fire", now: datetime) -> Row:
    error = last_error(app, fire.queued_job) if fire.queued_job and fire.outcome == "failed" else None
    job = f"({fire.reason})" if fire.reason else None
    if fire.queued_job:
        job = f"{fire.queued_job} {job or ''}".strip()
    return Row((output.stamp(fire.at), relative(fire.at, now), fire.outcome, job), [error] if error else [])


for change in (changes.put, changes.delete, changes.pause, changes.resume, changes.run, changes.backfill):
    schedules.command()(change)

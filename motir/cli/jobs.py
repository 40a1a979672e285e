"""`motir jobs list`, `show` and `enqueue`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import job_filters as by
from motir.cli import output, parsing
from motir.cli.connecting import with_app
from motir.cli.job_changes import changing
from motir.cli.output import ROWS, Json, Limit, Row, moment
from motir.cli.problems import warn_if_stuck
from motir.domain.errors import NotFound
from motir.domain.phrases import gist

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.domain.records import QueuedJob
    from motir.domain.results import EnqueueResult

jobs = typer.Typer(help="List, inspect, enqueue, retry, cancel and purge jobs.", no_args_is_help=True)

Kwargs = Annotated[str, typer.Option(metavar="JSON", help="The handler's arguments, as a JSON object.")]

_ATTEMPTS_SHOWN = 10


@jobs.command("list")
@with_app
def list_jobs(
    app: "App",
    state: by.State = None,
    job: by.Job = None,
    queue: by.Queue = None,
    schedule: by.Schedule = None,
    workspace: by.Workspace = None,
    since: by.Since = None,
    until: by.Until = None,
    before: Annotated[int | None, typer.Option(metavar="ID", help="Start below this id.")] = None,
    limit: Limit = ROWS,
    as_json: Json = False,
) -> None:
    """List queued jobs, newest first."""
    now = app.clock.now()
    where = by.filters(now, state, job, queue, schedule, workspace, since, until)
    found = app.jobs.list(before=before, limit=limit + 1, **where)
    page = found[:limit]
    if as_json:
        output.print_json([{k: v for k, v in output.as_dict(one).items() if k != "runs"} for one in page])
    elif page:
        output.table(("ID", "JOB", "STATE", "TRIES", "QUEUE", "WHEN"), [_row(app, one, now) for one in page])
    else:
        output.say("No job matches.")
    if page:
        output.more(found, limit, f"Add --before {page[-1].id}, or raise --limit,")


def _row(app: "App", job: "QueuedJob", now: datetime) -> Row:
    when = {"pending": job.run_at, "running": job.started_at}.get(job.state, job.finished_at)
    cells = (job.id, job.job_id, job.state, _tries(job), job.queue, output.relative(when, now))
    error = (
        last_error(app, job.id) if job.state == "dead" or (job.state == "pending" and job.attempts) else None
    )
    return Row(cells, [error] if error else [])


def _tries(job: "QueuedJob") -> str:
    return f"{job.attempts}/{job.max_attempts}"


def last_error(app: "App", id: int) -> str | None:
    job = app.jobs.get(id)
    return gist(job.error) if job and job.error else None


@jobs.command()
@with_app
def show(app: "App", id: Annotated[int, typer.Argument(metavar="ID")], as_json: Json = False) -> None:
    """Show a job's payload, attempts and traceback."""
    job, now = app.jobs.get(id), app.clock.now()
    if job is None:
        raise NotFound(f"There is no queued job {id}. Retention may have removed it.")
    if as_json:
        output.print_json(job)
        return
    output.fields(
        {
            "Id": job.id,
            "Job": job.job_id,
            "State": job.state,
            "Tries": _tries(job),
            "Queue": f"{job.queue}, priority {job.priority}",
            "Schedule": job.schedule_id,
            "Fire": moment(job.scheduled_for, now),
            "Event": job.event_id and f"{job.event_name} {job.event_id}",
            "Workspace": job.workspace_id,
            "Key": job.key,
            "Enqueued": moment(job.created_at, now),
            "Due": moment(job.run_at, now),
            "Started": moment(job.started_at, now),
            "Finished": moment(job.finished_at, now),
            "Payload": output.inline(job.payload),
            "Result": None if job.result is None else output.inline(job.result),
        }
    )
    if job.runs:
        _show_runs(job)
    if job.state == "dead":
        output.say()
        output.say(f"Run it again: {output.command(app.schema, 'jobs retry', id)}")


def _show_runs(job: "QueuedJob") -> None:
    output.say()
    output.table(
        ("ATTEMPT", "STATUS", "STARTED", "TOOK", "WORKER"),
        (
            Row(
                (
                    run.attempt,
                    run.status,
                    output.stamp(run.started_at),
                    f"{(run.finished_at - run.started_at).total_seconds():,.2f}s",
                    run.worker_id,
                ),
                [gist(run.error)] if run.error else [],
            )
            for run in job.runs[-_ATTEMPTS_SHOWN:]
        ),
    )
    output.more(job.runs, _ATTEMPTS_SHOWN, "Add --json")
    if job.error:
        output.say()
        output.say("The last error:")
        output.block(job.error)


@jobs.command()
@with_app
def enqueue(
    app: "App",
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job that a worker has declared.")],
    kwargs: Kwargs = "{}",
    run_at: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2027-03-01T07:00Z.")] = None,
    delay: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 90s or 2h.")] = None,
    priority: Annotated[int | None, typer.Option(help="Higher runs first. Default: the job's.")] = None,
    key: Annotated[str | None, typer.Option(help="Add nothing while a job holds this key.")] = None,
    workspace: Annotated[str | None, typer.Option(metavar="ID")] = None,
    as_json: Json = False,
) -> None:
    """Enqueue one job. Its worker checks the arguments."""
    from motir.domain.enqueue_options import job_row, options_row
    from motir.services.catalogue import defaults_of, job_id_of, payload_of
    from motir.services.enqueuer import Enqueuer

    payload = payload_of(app.registry, job_id_of(job), parsing.json_object("--kwargs", kwargs))
    using = options_row(
        run_at=None if run_at is None else parsing.instant("--run-at", run_at),
        delay=parsing.optional_duration("--delay", delay),
        priority=priority,
        key=key,
        workspace_id=workspace,
    )
    with app.database.repository() as repository:
        row = job_row(defaults_of(repository, app.registry, job), using)
    enqueuer = Enqueuer(lambda session=None, atomic=False: app.repositories(), app.clock, app.trace_context)
    [result] = enqueuer.enqueue(row, [payload])
    report_enqueued(app, result, as_json)


def report_enqueued(app: "App", result: "EnqueueResult", as_json: bool) -> None:
    from motir.domain.results import Enqueued

    new = isinstance(result, Enqueued)
    if as_json:
        output.print_json({"id": result.id, "already_queued": not new})
    else:
        said = "Enqueued as" if new else "Already queued as"
        output.say(f"{said} job {result.id}. Follow it: {output.command(app.schema, 'jobs show', result.id)}")
    warn_if_stuck(app, result.id)


jobs.command("retry", help="Run dead jobs again. Cancelled ones too, by id or --state.")(changing("retry"))
jobs.command("cancel", help="Cancel pending jobs, and stop running ones.")(changing("cancel"))
jobs.command("purge", help="Delete finished jobs. Dead ones only by id or --state.")(changing("purge"))

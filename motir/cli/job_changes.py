"""`motir jobs retry`, `cancel` and `purge`: by id at once, or by filter after a question."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import bulk, output
from motir.cli import job_filters as by
from motir.cli.bulk import DryRun, Yes
from motir.cli.connecting import with_app
from motir.cli.problems import warn_if_stuck
from motir.domain.errors import InvalidArgument, NotFound
from motir.domain.phrases import counted

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.services.jobs import Change, Filters

_DONE = {"retry": "Retried", "cancel": "Cancelled", "purge": "Purged"}
_TAKES = {"retry": "dead or cancelled", "cancel": "pending or running", "purge": "finished"}


def changing(change: "Change") -> Callable[..., None]:
    @with_app
    def command(
        app: "App",
        ids: Annotated[list[int] | None, typer.Argument(metavar="ID", help="Or use filters.")] = None,
        state: by.State = None,
        job: by.Job = None,
        queue: by.Queue = None,
        schedule: by.Schedule = None,
        workspace: by.Workspace = None,
        since: by.Since = None,
        until: by.Until = None,
        dry_run: DryRun = False,
        yes: Yes = False,
    ) -> None:
        where = by.filters(app.clock.now(), state, job, queue, schedule, workspace, since, until)
        if not ids:
            _by_filter(app, change, where, dry_run=dry_run, yes=yes)
        elif any(value is not None for value in where.values()):
            raise InvalidArgument("Give ids or filters, not both.")
        else:
            _by_id(app, change, sorted(set(ids)), dry_run=dry_run)

    return command


def _by_id(app: "App", change: "Change", ids: list[int], *, dry_run: bool) -> None:
    for id in ids:
        if not app.jobs.count(change, id):
            if (job := app.jobs.get(id)) is None:
                raise NotFound(f"There is no queued job {id}. Nothing was changed.")
            raise InvalidArgument(
                f"Cannot {change} job {id}: it is {job.state}, not {_TAKES[change]}. Nothing was changed."
            )
    if bulk.approved(f"{change} {counted(len(ids), 'job')}", dry_run=dry_run, yes=True):
        _report(change, sum(getattr(app.jobs, change)(id) for id in ids))
        warn_if_stuck(app, ids[0])


def _by_filter(app: "App", change: "Change", where: "Filters", *, dry_run: bool, yes: bool) -> None:
    with app.database.repository() as repository:
        asked_at = repository.surveying.database_time()
    total = app.jobs.count(change, **where)
    if not total:
        output.say(f"No job to {change} matches.")
        return
    # Jobs that arrive while the question waits were not agreed to.
    where["until"] = min(asked_at, where.get("until") or asked_at)
    kind = f"{where['state']} job" if where.get("state") else "job"
    if bulk.approved(f"{change} {counted(total, kind)}", dry_run=dry_run, yes=yes):
        with bulk.progress(_DONE[change], total) as advance:
            changed = getattr(app.jobs, change)(progress=advance, **where)
        _report(change, changed)


def _report(change: "Change", changed: int) -> None:
    output.say(f"{_DONE[change]} {counted(changed, 'job')}.")

"""The options that select queued jobs, alike for listing them and for changing them."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import parsing

if TYPE_CHECKING:
    from motir.services.jobs import Filters

Text = str | None
State = Annotated[Text, typer.Option(help="pending, running, succeeded, dead or cancelled.")]
Job = Annotated[Text, typer.Option(metavar="ID", help="Only those of this job, such as email.send.")]
Queue = Annotated[Text, typer.Option(metavar="NAME", help="Only those in this queue.")]
Schedule = Annotated[Text, typer.Option(metavar="ID", help="Only those of this schedule.")]
Workspace = Annotated[Text, typer.Option(metavar="ID", help="Only those of this workspace.")]
Since = Annotated[
    Text,
    typer.Option(metavar="TIME", help="Enqueued from then on: 2027-03-01T07:00Z, or 2h for 2 hours ago."),
]
Until = Annotated[Text, typer.Option(metavar="TIME", help="Enqueued before then.")]


def filters(
    now: datetime, state: Text, job: Text, queue: Text, schedule: Text, workspace: Text, *times: Text
) -> "Filters":
    since, until = (
        None if text is None else parsing.instant(option, text, now)
        for option, text in zip(("--since", "--until"), times, strict=True)
    )
    return {
        "state": state,
        "job_id": job,
        "queue": queue,
        "schedule_id": schedule,
        "workspace_id": workspace,
        "since": since,
        "until": until,
    }

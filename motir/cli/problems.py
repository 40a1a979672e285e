"""What is wrong, why, and the command that deals with it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from motir.cli import output
from motir.cli.output import prose, say
from motir.domain.phrases import counted, gist

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.domain.health import HealthEntry
    from motir.domain.overview import Problems
    from motir.services.diagnosis import Cause

_COMMANDS = {
    "start_worker": ("Start", "worker APP"),
    "resume_queue": ("Resume", "queues resume"),
    "pause_schedule": ("Pause", "schedules pause"),
    "run_schedule": ("Rerun", "schedules run"),
    "retry_job": ("Rerun", "jobs retry"),
    "show_job": ("See", "jobs show"),
    "show_workers": ("See", "workers"),
    "list_jobs": ("See", "jobs list --state pending --job"),
}
_WHY = "  Why:    "


def headline(problems: "Problems") -> str:
    total = counted(problems.schedules, "schedule")
    if problems.ok:
        if problems.certain:
            return f"OK: {total}, none overdue or failing."
        return f"Nothing found in a quick look at {total}. `motir health` judges everything."
    least = "" if problems.complete else "at least "
    parts = [
        f"{least}{number:,} {status}"
        for number, status in ((problems.overdue, "overdue"), (problems.failing, "failing"))
        if number
    ]
    sentences = [f"{' and '.join(parts)} of {total}"] if parts else []
    if problems.unclaimed:
        sentences.append(f"{counted(len(problems.unclaimed), 'unclaimed backlog')}")
    return f"NOT OK: {'; '.join(sentences)}."


def causes_of(app: "App", entries: Sequence["HealthEntry"]) -> dict[str, list["Cause"]]:
    from motir.services.diagnosis import diagnose

    return diagnose(app.database, app.clock, [entry for entry in entries if not entry.ok])


def print_problems(app: "App", problems: "Problems", limit: int) -> None:
    prose(headline(problems))
    causes, now = causes_of(app, problems.entries), app.clock.now()
    for entry in problems.entries:
        say()
        success = output.relative(entry.last_success_at, now) or "never"
        output.titled(entry.status, f"{entry.schedule_id}  (last success: {success})")
        explain(app, entry, causes[entry.schedule_id])
    for backlog in problems.unclaimed[:limit]:
        say()
        output.titled("unclaimed", backlog.job_id)
        count, oldest = f"{backlog.count:,}{'+' * backlog.capped}", output.relative(backlog.oldest, now)
        prose(f"{count} due in queue {backlog.queue!r}, the oldest {oldest}.", "  ")
        prose("No live worker both declares the job and serves the queue.", _WHY)
        _suggest(app, "start_worker")
        _suggest(app, "list_jobs", backlog.job_id)
    if problems.overdue + problems.failing > limit or len(problems.unclaimed) > limit:
        say()
        say("There are more problems than these. Raise --limit to see them.")


def explain(app: "App", entry: "HealthEntry", causes: Sequence["Cause"]) -> None:
    prose(entry.reason or "", "  ")
    for cause in causes:
        prose(cause.text, _WHY)
        if cause.error:
            prose(gist(cause.error), " " * len(_WHY))
        if cause.remedy == "retry_job":
            _suggest(app, "show_job", cause.subject)
        _suggest(app, cause.remedy, cause.subject)
    if not causes:
        _suggest(app, "run_schedule", entry.schedule_id)


def warn_if_stuck(app: "App", id: int) -> None:
    """After a rerun, so that nobody goes back to bed while the job cannot start."""
    from motir.services.diagnosis import obstacle_to

    if cause := obstacle_to(app.database, app.clock, id):
        label, words = _COMMANDS[cause.remedy]
        say(f"Job {id} cannot start yet. {cause.text}", err=True)
        say(f"{label}: {output.command(app.schema, words, cause.subject)}", err=True)


def _suggest(app: "App", remedy: str, subject: object = None) -> None:
    label, words = _COMMANDS[remedy]
    say(f"  {label + ':':<8}{output.command(app.schema, words, subject)}")

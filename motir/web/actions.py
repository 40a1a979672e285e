"""What the buttons do. Each answers with a redirect, after asking first if it would change many jobs."""

from datetime import datetime, tzinfo

from starlette.responses import Response

from motir.domain.clock import INSTANT
from motir.domain.errors import InvalidArgument
from motir.domain.phrases import counted
from motir.domain.results import Enqueued
from motir.domain.states import JobState
from motir.domain.typed_times import within_years
from motir.domain.zones import load_zone
from motir.web.pages import job_filters
from motir.web.visit import Visit, number
from motir.web.wording import stamp


def pause_schedule(visit: Visit) -> Response:
    visit.app.schedules.pause(visit.required("id"))
    return visit.done("paused")


def resume_schedule(visit: Visit) -> Response:
    visit.app.schedules.resume(visit.required("id"))
    return visit.done("resumed")


def run_schedule(visit: Visit) -> Response:
    return visit.done("enqueued", at=f"/jobs/{visit.app.schedules.run_now(visit.required('id')).id}")


def backfill(visit: Visit) -> Response:
    """Both ends are included, as on the command line."""
    id, timezone = visit.required("id"), visit.text("timezone") or "UTC"
    start, end = (_instant(visit, name, load_zone(timezone)) for name in ("start", "end"))
    if start > end:
        raise InvalidArgument(f"{stamp(start, timezone)} is after {stamp(end, timezone)}. Swap them.")
    if visit.text("confirmed"):
        results = visit.app.schedules.backfill(id, start - INSTANT, end)
        return visit.done("backfilled", sum(isinstance(result, Enqueued) for result in results))
    fires = visit.app.schedules.fires_to_backfill(id, start - INSTANT, end)
    if not fires:
        raise InvalidArgument(
            f"Schedule {id!r} has no fire from {stamp(start, timezone)} to {stamp(end, timezone)}. "
            "Choose a wider range."
        )
    return visit.page(
        "confirm",
        question=f"Backfill {counted(len(fires), 'fire')} of {id}?",
        detail=f"From {stamp(fires[0], timezone)} to {stamp(fires[-1], timezone)}. "
        "A fire that still has a job is left as it is.",
        verb="Backfill",
        cancel=visit.url("/schedule", id=id),
    )


def pause_queue(visit: Visit) -> Response:
    visit.app.queues.pause(visit.required("name"))
    return visit.done("paused")


def resume_queue(visit: Visit) -> Response:
    visit.app.queues.resume(visit.required("name"))
    return visit.done("resumed")


def retry_job(visit: Visit) -> Response:
    return visit.done("retried", visit.app.jobs.retry(visit.job_number))


def cancel_job(visit: Visit) -> Response:
    return visit.done("cancelled", visit.app.jobs.cancel(visit.job_number))


def retry_selected(visit: Visit) -> Response:
    ids = [number(id) for id in visit.given.getlist("id")]
    return visit.done("retried", sum(visit.app.jobs.retry(id, state=JobState.DEAD) for id in ids))


def retry_matching(visit: Visit) -> Response:
    filters = job_filters(visit)
    if visit.text("confirmed"):
        return visit.done("retried", visit.app.jobs.retry(state=JobState.DEAD, **filters))
    count = visit.app.jobs.count("retry", state=JobState.DEAD, **filters)
    return visit.page(
        "confirm",
        question=f"Retry {counted(count, 'dead job')}?",
        detail="Each goes back to its queue with all its attempts.",
        verb="Retry",
        cancel=visit.url("/dead", **filters),
    )


def _instant(visit: Visit, name: str, zone: tzinfo) -> datetime:
    text = visit.required(name)
    try:
        at = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidArgument(f"{name} must be a time such as 2027-03-01T07:00, not {text!r}.") from None
    return within_years(name, text, at if at.tzinfo else at.replace(tzinfo=zone))

"""The pages: each reads what it shows, and changes nothing."""

from typing import Any

from starlette.responses import Response

from motir.domain.errors import NotFound
from motir.domain.states import JobState
from motir.services.diagnosis import diagnose
from motir.web.visit import Visit, number

PAGE = 50
_STRIP = 20
_LONG_STRIP = 60
_MOST_PROBLEMS = 8
_SPANS = {"1h": (3600, 60), "24h": (86_400, 48), "7d": (604_800, 56)}
_JOB_FILTERS = ("job_id", "queue", "schedule_id", "workspace_id")


def overview(visit: Visit) -> Response:
    read = visit.overview
    problems, workers = read.problems(_MOST_PROBLEMS), read.workers()
    fires = read.recent_fires([entry.schedule_id for entry in problems.entries], _STRIP)
    span = given if (given := visit.given.get("span")) in _SPANS else "24h"
    return visit.page(
        "overview",
        now=visit.app.clock.now(),
        problems=problems,
        fires=fires,
        causes=diagnose(visit.app.database, visit.app.clock, problems.entries),
        queues=read.queues(),
        workers=workers,
        activity=read.activity(*_SPANS[str(span)]),
        spans=_SPANS,
        span=span,
    )


def schedules(visit: Visit) -> Response:
    read, text, after = visit.overview, visit.text("q"), visit.text("after")
    problems = read.problems(None) if visit.text("problems") else None
    if problems:
        ids = sorted(entry.schedule_id for entry in problems.entries)
        wanted = [id for id in ids if id > (after or "") and (text or "").lower() in id.lower()]
        found = sorted(read.schedules_named(wanted[: PAGE + 1]).values(), key=lambda one: one.id)
    else:
        found = read.search_schedules(text or "", after=after, limit=PAGE + 1)
    ids = [one.id for one in found[:PAGE]]
    health = read.health_of(ids)
    return visit.page(
        "schedules",
        now=visit.app.clock.now(),
        schedules=[one for one in found[:PAGE] if one.id in health],
        health=health,
        fires=read.recent_fires(ids, _STRIP),
        text=text,
        problems=problems,
        after=after,
        following=ids[-1] if len(found) > PAGE else None,
    )


def schedule(visit: Visit) -> Response:
    read, id = visit.overview, visit.required("id")
    found, entry = visit.app.schedules.get(id), read.health_of([id]).get(id)
    if found is None or entry is None:
        raise NotFound(f"There is no schedule {id!r}. It may have been deleted.")
    fires = read.recent_fires([id], _LONG_STRIP).get(id, [])
    return visit.page(
        "schedule",
        now=visit.app.clock.now(),
        schedule=found,
        entry=entry,
        fires=fires,
        causes=[] if entry.ok else diagnose(visit.app.database, visit.app.clock, [entry])[id],
        latest=read.search_jobs(schedule_id=id, limit=_LONG_STRIP),
    )


def jobs(visit: Visit) -> Response:
    return _listing(visit, "jobs", visit.text("state"))


def dead(visit: Visit) -> Response:
    return _listing(visit, "dead", JobState.DEAD)


def job(visit: Visit) -> Response:
    found = visit.app.jobs.get(visit.job_number)
    if found is None:
        raise NotFound(f"There is no queued job {visit.job_number}. Retention may have removed it.")
    return visit.page("job", now=visit.app.clock.now(), job=found)


def job_filters(visit: Visit) -> dict[str, Any]:
    return {name: visit.text(name) for name in _JOB_FILTERS}


def _listing(visit: Visit, name: str, state: str | None) -> Response:
    filters, before = job_filters(visit), visit.text("before")
    found = visit.overview.search_jobs(
        before=number(before) if before else None, limit=PAGE, state=state, **filters
    )
    return visit.page(
        name,
        now=visit.app.clock.now(),
        found=found,
        filters=filters,
        state=state,
        states=JobState,
        before=before,
        cut=found.before and len(found.jobs) < PAGE,
    )

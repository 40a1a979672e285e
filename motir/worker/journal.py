"""What a worker logs. Each event is one line, with its facts also in the record's `motir` attribute."""

import logging
from collections.abc import Iterable
from datetime import datetime

from motir.domain.bounds import one_line
from motir.domain.errors import did_you_mean
from motir.domain.registry import Registry
from motir.domain.results import TickResult
from motir.domain.routing import ROUTING_VARIABLE, Routing, listed_job_ids, routed_to_engine
from motir.domain.settlement import SUCCESS, Ending, Settlement
from motir.domain.states import JobState, RunStatus
from motir.worker.options import WorkerOptions

log = logging.getLogger("motir.worker")

# Past this many in one tick, a line for each would cost more than the tick.
_MOST_LINES = 200
_MOST_NAMES = 50


def log_start(
    id: int, registry: Registry, options: WorkerOptions, routing: Routing | None, routed: Iterable[str]
) -> None:
    declared = {spec.defaults.queue for spec in registry.jobs.values()}
    log.info(
        "Worker %d started: %d jobs, %d slots, queues: %s",
        *(id, len(registry.jobs), options.concurrency, ", ".join(options.queues or ["all"])),
    )
    for name in set(options.queues or ()) - declared:
        log.warning("No job is declared for queue %r.%s", name, did_you_mean(name, declared))
    here = set(routed)
    if here:
        log.info("Routed to motir: %s", _names(here))
    if elsewhere := {spec.id for spec in registry.jobs.values() if spec.schedule or spec.events} - here:
        log.info("Not routed, so left to another scheduler: %s", _names(elsewhere))
    if routing in (None, routed_to_engine) or (registry.commands and listed_job_ids()):
        if elsewhere and not listed_job_ids():
            log.warning("%s is empty: no job is routed to motir, and nothing will fire", ROUTING_VARIABLE)
        for name in sorted(listed_job_ids() - registry.jobs.keys()):
            log.warning(
                "%s lists %r, which matches no job.%s",
                ROUTING_VARIABLE,
                name,
                did_you_mean(name, registry.jobs),
            )


def log_tick(result: TickResult) -> None:
    for tick in result.enqueued[:_MOST_LINES]:
        facts = {"schedule_id": tick.schedule_id, "tick_id": tick.tick_id}
        log.info(
            "Fired %s for %s", one_line(tick.schedule_id), _show(tick.scheduled_for), extra={"motir": facts}
        )
    for skip in result.skipped[:_MOST_LINES]:
        span = _show(skip.first) + (
            f" to {_show(skip.scheduled_for)}" if skip.first < skip.scheduled_for else ""
        )
        facts = {"schedule_id": skip.schedule_id, "reason": skip.reason.value}
        log.info(
            "Dropped %s for %s (%s)", one_line(skip.schedule_id), span, skip.reason, extra={"motir": facts}
        )
    for verb, items in (("Fired", result.enqueued), ("Dropped", result.skipped)):
        if len(items) > _MOST_LINES:
            log.info("%s %d more in the same tick", verb, len(items) - _MOST_LINES)


def log_settled(settlements: Iterable[Settlement]) -> None:
    verbose = log.isEnabledFor(logging.DEBUG)
    for claim, outcome, verdict in settlements:
        if verdict is SUCCESS and not (outcome.error or verbose):
            continue
        cause = (outcome.error or "").partition("\n")[0]
        if outcome.ending is Ending.EXPIRED:
            level, what = logging.INFO, "was dropped: it did not start within its max_delay"
        elif verdict.status is None:
            if not (verdict.unfit and claim.unfit_for is None):
                continue
            level, what = logging.WARNING, "waits for code that it fits"
        else:
            failed = verdict.status is not RunStatus.SUCCEEDED or cause
            level = (
                logging.ERROR
                if verdict.state is JobState.DEAD
                else logging.WARNING
                if failed
                else logging.DEBUG
            )
            what = f"{verdict.status.replace('_', ' ')} on attempt {claim.attempt} of {claim.max_attempts}"
            if verdict.state is JobState.DEAD:
                what += ", and is dead"
            elif verdict.state is JobState.PENDING:
                what += f", and runs again in {verdict.delay:.3g} s" if verdict.delay else ", and runs again"
        facts = {"id": claim.id, "job_id": claim.job_id, "attempt": claim.attempt, "status": verdict.status}
        line = one_line(f"Job {claim.job_id} #{claim.id} {what}" + (f": {cause}" if cause else ""))
        log.log(level, "%s", line, extra={"motir": facts})


def _names(names: set[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(sorted(names)[:_MOST_NAMES]) + more


def _show(fire: datetime) -> str:
    return f"{fire:%Y-%m-%dT%H:%M:%SZ}"

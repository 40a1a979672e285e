"""The settle: each job's next state and its ledger row, in one fenced statement."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, case, cast, false, func, insert, null, select, update

from motir.domain.settlement import SUCCESS, Settlement
from motir.domain.states import DropReason, JobState, RunStatus, Stage
from motir.repository.placement import limit_key_of
from motir.repository.sql import (
    BIGINT,
    BOOL,
    FLOAT,
    INT,
    JSON,
    NOW,
    TEXT,
    TIME,
    Expression,
    Kind,
    Subject,
    batch,
    batch_values,
    drops,
    ledger,
    param,
    queue,
    seconds,
    word,
)

# Times are seconds since the claim, so the ledger needs only the database's clock.
_EVERY: dict[str, Kind] = {"id": BIGINT, "token": BIGINT, "started": FLOAT, "finished": FLOAT}
_NOTES: dict[str, Kind] = {"result": JSON, "error": TEXT}
_VERDICT: dict[str, Kind] = {
    "state": TEXT,
    "status": TEXT,
    "delay": FLOAT,
    "refund": BOOL,
    "alone": BOOL,
    "unfit": BOOL,
    "limit_by": TEXT,
}
_COPIED = ("job_id", "event_name", "scheduled_for", "limit_key", "worker_id")


class Settled(NamedTuple):
    """The ids that passed the fence, and whether any of them went back to wait or made room at a gate."""

    ids: list[int]
    stirred: bool


@cache
def _settle(all_succeeded: bool) -> Executable:
    """The statement for a batch of successes leaves out what only other endings need."""
    job = queue.c
    outcome = batch("outcome", _EVERY | _NOTES | ({} if all_succeeded else _VERDICT)).c
    pinned = param("now", TIME)
    finished = func.coalesce(pinned, job.started_at + seconds(outcome.finished), func.statement_timestamp())
    started = case((pinned.is_(None), job.started_at + seconds(outcome.started)), else_=job.started_at)
    values: dict[str, Expression] = {
        "state": word(JobState.SUCCEEDED),
        "finished_at": finished,
        "token": null(),
    }
    status, attempt = word(RunStatus.SUCCEEDED), job.attempts + word(0)
    if not all_succeeded:
        cancelled = job.cancel_requested & (outcome.state != word(JobState.SUCCEEDED))
        state = case((cancelled, word(JobState.CANCELLED)), else_=outcome.state)
        waits = state == word(JobState.PENDING)
        status, attempt = outcome.status, job.attempts + cast(outcome.refund, INT)
        values |= {
            "state": state,
            "finished_at": case((~waits, finished)),
            "stage": case((waits, word(Stage.TIME)), else_=job.stage),
            "run_at": func.coalesce(finished + seconds(outcome.delay), job.run_at),
            "attempts": job.attempts - cast(outcome.refund, INT),
            "alone": job.alone | outcome.alone,
            "cancel_requested": false(),
            "unfit_since": case(
                (outcome.unfit, func.coalesce(job.unfit_since, NOW)),
                (outcome.status.is_(None), job.unfit_since),
            ),
            "expires_at": case((outcome.status.is_(None), job.expires_at)),
            "limit_key": func.coalesce(job.limit_key, limit_key_of(job.payload, outcome.limit_by)),
        }
    run = {
        "job_queue_id": job.id,
        "attempt": attempt,
        "status": status,
        "started_at": started,
        "finished_at": finished,
        "error": outcome.error,
        "result": outcome.result,
    } | {name: job[name] for name in _COPIED}
    expired = (
        false() if all_succeeded else (outcome.state == word(JobState.CANCELLED)) & outcome.status.is_(None)
    )
    settled = (
        update(queue)
        .where(job.id == outcome.id, job.token == outcome.token)
        .values(values)
        .returning(
            *(value.label(name) for name, value in run.items()),
            job.schedule_id,
            expired.label("expired"),
            (job.serial | job.limit_key.is_not(None) | (job.state == word(JobState.PENDING))).label(
                "stirred"
            ),
        )
        .cte("settled")
    )
    done = settled.c
    runs = select(*(done[name] for name in run)).where(done.status.is_not(None))
    statement = select(func.array_agg(done.job_queue_id), func.bool_or(done.stirred))
    statement = statement.add_cte(insert(ledger).from_select(list(run), runs).cte("ledger"))
    if all_succeeded:
        return statement
    span = (func.min(done.scheduled_for), func.max(done.scheduled_for))
    dropped = select(done.schedule_id, *span, word(DropReason.MAX_DELAY), NOW).where(done.expired)
    names = ["schedule_id", "first_fire", "last_fire", "reason", "recorded_at"]
    return statement.add_cte(
        insert(drops).from_select(names, dropped.group_by(done.schedule_id)).cte("dropped")
    )


class Settling(Subject):
    """Takes work back from a worker."""

    def settle(self, settlements: Sequence[Settlement], now: datetime | None = None) -> Settled:
        """A claim whose token is no longer on its row changes nothing, so a repeat is harmless too."""
        every = [
            (
                claim.id,
                claim.token,
                outcome.started and outcome.started - claim.claimed_at,
                outcome.finished - claim.claimed_at if outcome.finished else None,
            )
            for claim, outcome, _ in settlements
        ]
        noted = any(outcome.result or outcome.error for _, outcome, _ in settlements)
        notes = [(outcome.result, outcome.error) for _, outcome, _ in settlements] if noted else []
        values = batch_values(_EVERY, every) | batch_values(_NOTES, notes)
        all_succeeded = all(verdict is SUCCESS for _, _, verdict in settlements)
        if not all_succeeded:
            verdicts = [[getattr(verdict, name) for name in _VERDICT] for _, _, verdict in settlements]
            values |= batch_values(_VERDICT, verdicts)
        ids, stirred = self._run(_settle(all_succeeded), now=now, **values).one()
        return Settled(ids or [], bool(stirred))

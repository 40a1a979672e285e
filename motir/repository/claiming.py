"""The claim: ready rows become running rows, in one statement."""

import time
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Executable, case, cast, exists, func, select, true, update
from sqlalchemy.sql.expression import CTE

from motir.domain.run import Claim
from motir.domain.states import JobState, Stage
from motir.repository.sql import (
    BIGINT,
    INT,
    NOW,
    TEXT,
    Expression,
    Query,
    Subject,
    among,
    array_literal,
    batch,
    first,
    listed,
    param,
    paused_queues,
    pending_at,
    queue,
    word,
)

# Stored bytes of payload in one claim, past which no row is claimed ahead.
AHEAD_BYTES = 2_000_000

_COUNT = param("count", INT)


def _in_order(rows: Any) -> tuple[Expression, ...]:
    return rows.c.priority.desc(), rows.c.run_at, rows.c.id


def _ready(name: Expression, count: Expression, *columns: Expression) -> Query:
    """The head of one queue."""
    rows = select(queue.c.id, queue.c.priority, queue.c.run_at, *columns).where(
        pending_at(queue, Stage.READY),
        queue.c.queue == name,
        queue.c.run_at <= NOW,
        listed(queue.c.job_id, "job_ids"),
        ~exists().where(paused_queues.c.name == name).correlate_except(paused_queues),
    )
    return first(rows.order_by(*_in_order(queue)), count).correlate_except(queue)


def _pick(several_queues: bool, *columns: Expression) -> CTE:
    """Lock the next rows. The outer limits keep the estimated cost low, and with it the JIT compiler off."""
    if several_queues:
        # Merge the heads without locks to learn each queue's share, so that only the winners are locked.
        served = batch("served", {"queues": TEXT})
        head = _ready(served.c.queues, _COUNT).subquery()
        heads = select(head).limit(_COUNT).lateral("heads")
        merged = select(served.c.queues).select_from(served.join(heads, true()))
        winners = merged.order_by(*_in_order(heads)).limit(_COUNT).subquery("winners")
        share = select(winners, func.count().label("count")).group_by(winners.c.queues).subquery("share")
        locked = (
            _ready(share.c.queues, _COUNT, *columns).limit(share.c.count).with_for_update(skip_locked=True)
        )
        taken = locked.lateral("taken")
        rows = select(taken).select_from(share.join(taken, true()))
    else:
        rows = select(_ready(param("queues"), _COUNT, *columns).with_for_update(skip_locked=True).subquery())
    return rows.limit(_COUNT).cte("picked").prefix_with("MATERIALIZED")


def _allowed(several_queues: bool, ahead: bool) -> Query:
    if not ahead:
        return select(_pick(several_queues).c.id)
    # Past the free slots, stop at the first row that must not wait in a worker: losing it there would
    # kill it unrun, or it would start later than its limit or max_delay allows.
    job = queue.c
    delicate = (
        (job.attempts + word(1) >= job.max_attempts)
        | job.alone
        | job.limit_key.is_not(None)
        | job.expires_at.is_not(None)
    )
    weight = case((delicate, word(AHEAD_BYTES + 1)), else_=func.pg_column_size(job.payload))
    picked = _pick(several_queues, weight.label("weight"))
    window: dict[str, Any] = {"order_by": _in_order(picked), "rows": (None, 0)}
    ranked = select(
        picked.c.id,
        func.row_number().over(**window).label("place"),
        func.sum(picked.c.weight).over(**window).label("load"),
    ).subquery("ranked")
    return select(ranked.c.id).where(
        (ranked.c.place <= param("free", INT)) | (ranked.c.load <= word(AHEAD_BYTES))
    )


@cache
def _claim(several_queues: bool, ahead: bool) -> Executable:
    job = queue.c
    returned = {
        "attempt": job.attempts,
        "payload": cast(job.payload, TEXT),
        "expired": job.expires_at < NOW,
        "unfit_for": func.date_part(word("epoch"), NOW - job.unfit_since),
        "requested_at": case((job.schedule_id.is_not(None) & job.scheduled_for.is_(None), job.created_at)),
    }
    names = Claim.__struct_fields__[2:]
    claimed = (
        update(queue)
        .where(among(job.id, _allowed(several_queues, ahead)))
        .values(
            state=word(JobState.RUNNING),
            attempts=job.attempts + word(1),
            started_at=NOW,
            worker_id=param("worker_id", BIGINT),
            token=param("token", BIGINT),
            holds_key=job.holds_key & job.key_ttl.is_not(None),
        )
        .returning(
            *(returned[n].label(n) if n in returned else job[n] for n in names), job.priority, job.run_at
        )
        .cte("claimed")
    )
    return select(*(claimed.c[name] for name in names)).order_by(*_in_order(claimed))


class Claiming(Subject):
    """Hands work to a worker."""

    def claim(
        self,
        *,
        worker_id: int,
        token: int,
        job_ids: Sequence[str],
        queues: Sequence[str],
        free: int,
        ahead: int = 0,
        now: datetime | None = None,
    ) -> list[Claim]:
        """Up to `free` rows of any kind and `ahead` more that can wait, by priority and then `run_at`."""
        several = len(queues) > 1
        claimed_at = time.monotonic()
        rows = self._run_prepared(
            _claim(several, ahead > 0),
            worker_id=worker_id,
            token=token,
            job_ids=array_literal(job_ids),
            queues=array_literal(queues) if several else queues[0],
            free=free,
            count=free + ahead,
            now=now,
        )
        return [Claim(token, claimed_at, *row) for row in rows]

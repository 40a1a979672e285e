"""Rows that the application enqueues."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Executable, case, cast, column, false, func, select, true, update
from sqlalchemy.dialects.postgresql import insert

from motir.domain.results import AlreadyQueued, Enqueued, EnqueueResult
from motir.domain.states import JobState, Stage, Wake
from motir.repository.notifications import notify_politely
from motir.repository.placement import limit_key_of, stage_when_due
from motir.repository.sql import (
    FLOAT,
    INT,
    JSON,
    NOW,
    TEXT,
    TIME,
    Expression,
    Subject,
    in_state,
    param,
    queue,
    seconds,
    word,
)

_COPIED = ("job_id", "queue", "event_id", "event_name", "workspace_id", "key", "limit_key", "trace_context")
_LATER = frozenset({"run_at", "delay"})


@cache
def _insert(given: frozenset[str], many: bool, notify: bool) -> Executable:
    """One statement for each set of options, so that a plain enqueue pays for none of them."""
    payloads = func.jsonb_array_elements(param("payloads", JSON)).table_valued(column("value", JSON))
    payload = payloads.c.value if many else param("payloads", JSON)
    now = param("now", TIME) if "now" in given else func.statement_timestamp(type_=TIME)
    row: dict[str, Expression] = {name: param(name) for name in _COPIED if name in given}
    row |= {name: param(name, INT) for name in ("priority", "max_attempts")}
    row |= {
        "payload": payload,
        "created_at": now,
        "run_at": param("run_at", TIME) if "run_at" in given else now,
    }
    if "delay" in given:
        row["run_at"] = now + seconds(param("delay", FLOAT))
    if "limit_by" in given:
        row["limit_key"] = limit_key_of(payload, param("limit_by"))
    row["stage"] = stage_when_due(row.get("limit_key"))
    if given & _LATER:
        row["stage"] = case((row["run_at"] > now, word(Stage.TIME)), else_=row["stage"])
    if "key" in given:
        row["holds_key"] = true()
    if "key_ttl" in given:
        row["key_ttl"] = param("key_ttl", FLOAT)

    statement = (
        insert(queue).from_select(list(row), select(*row.values())) if many else insert(queue).values(row)
    )
    if "key" in given:
        statement = statement.on_conflict_do_nothing(
            index_elements=["job_id", "key"], index_where=queue.c.holds_key
        )
    wake = Wake.SURVEY if given & _LATER or "limit_key" in row else Wake.CLAIM
    woken = [notify_politely(word(wake))] if notify else []
    if not many:
        return statement.returning(queue.c.id, *woken)
    # One row for the whole batch costs less to send and to read than one for each.
    return select(cast(func.json_agg(statement.returning(queue.c.id).cte("added").c.id), TEXT), *woken)


_HOLDS = queue.c.holds_key & (queue.c.job_id == param("job_id")) & (queue.c.key == param("key"))
_HOLDER = select(queue.c.id).where(_HOLDS)

# `finished_at` is an estimate that may lie a moment ahead, which must not outlast a ttl of 0.
_LAPSED = (queue.c.key_ttl == word(0)) | (queue.c.finished_at + seconds(queue.c.key_ttl) <= NOW)

# A key is freed by whoever wants it next. So a settle or a replay never touches a unique index's rule.
_FREE: Executable = (
    update(queue)
    .where(
        _HOLDS,
        in_state(queue, JobState.DEAD, JobState.CANCELLED) | in_state(queue, JobState.SUCCEEDED) & _LAPSED,
    )
    .values(holds_key=false())
)

_FOLD: Executable = (
    update(queue)
    .where(_HOLDS, in_state(queue, JobState.PENDING), queue.c.key_ttl.is_(None))
    .values(
        payload=param("payload", JSON),
        run_at=NOW + seconds(param("delay", FLOAT)),
        stage=word(Stage.TIME),
        limit_key=func.coalesce(param("limit_key"), limit_key_of(param("payload", JSON), param("limit_by"))),
    )
    .returning(queue.c.id)
)


class Enqueueing(Subject):
    """`row` holds the columns and options that are set, and no None."""

    def add(self, row: dict[str, Any], payloads: Sequence[str], *, notify: bool) -> list[int]:
        """The new ids, in the order of the payloads."""
        many = len(payloads) > 1
        text = f"[{','.join(payloads)}]" if many else payloads[0]
        found = self._run_prepared(_insert(frozenset(row), many, notify), payloads=text, **row)
        return sorted(msgspec.json.decode(found[0][0])) if many else [id for id, *_ in found]

    def add_keyed(self, row: dict[str, Any], payload: str, *, notify: bool) -> EnqueueResult:
        """Without a `key_ttl` the job is debounced: a waiting holder takes the new payload and delay."""
        key = {"job_id": row["job_id"], "key": row["key"], "now": row.get("now")}
        while True:
            if "key_ttl" not in row:
                latest = {name: row.get(name) for name in ("delay", "limit_key", "limit_by")}
                folded = self._run(_FOLD, payload=payload, **latest, **key).scalar()
                if folded is not None:
                    return AlreadyQueued(folded)
            if added := self.add(row, [payload], notify=notify):
                return Enqueued(added[0])
            if self._run(_FREE, **key).rowcount:
                continue
            holder = self._run(_HOLDER.add_columns(queue.c.key_ttl, queue.c.state), **key).first()
            if holder is None:
                continue
            # A debounced holder that appeared since the fold must still be given this payload.
            foldable = "key_ttl" not in row and holder.key_ttl is None and holder.state == JobState.PENDING
            if not foldable:
                return AlreadyQueued(holder.id)

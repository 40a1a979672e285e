"""Bounded walks along the queue's partial indexes, for reads that must not grow with the table."""

from typing import Any

from sqlalchemy import select, true
from sqlalchemy.sql.expression import CTE, Subquery

from motir.domain.states import JobState, Stage
from motir.repository.sql import BIGINT, Expression, Query, first, in_state, param, pending_at, queue, word

MOST = param("most", BIGINT)

_job = queue.c
_INDEX_ORDER: dict[Stage, tuple[Any, ...]] = {
    Stage.TIME: (_job.run_at,),
    Stage.TURN: (_job.schedule_id,),
    Stage.LIMIT: (_job.job_id, _job.limit_key),
    Stage.READY: (_job.queue, _job.priority.desc(), _job.run_at),
}


def waiting(stage: Stage, columns: list[Any], *where: Expression) -> Query:
    """The pending rows at one stage, in the order of its index."""
    return select(*columns).where(pending_at(queue, stage), *where).order_by(*_INDEX_ORDER[stage])


def given_up(state: JobState, columns: list[Any]) -> Query:
    """The dead or the cancelled rows, newest first."""
    return select(*columns).where(in_state(queue, state)).order_by(_job.id.desc())


def bounded(rows: Query) -> Subquery:
    """No more rows than the parameter `most`."""
    return first(rows, MOST).subquery()


def ready_queues() -> CTE:
    """The name of each queue with a ready job, at one index probe each, and then a NULL."""

    def least(*where: Expression) -> Any:
        return waiting(Stage.READY, [_job.queue], *where).limit(word(1)).scalar_subquery()

    walk = select(least().label("name")).cte("ready_queues", recursive=True)
    return walk.union_all(select(least(_job.queue > walk.c.name)).where(walk.c.name.is_not(None)))


def ready_in_each_queue(columns: list[Any], *where: Expression) -> Subquery:
    """Up to `most` ready rows of each queue, so that a long queue hides no other."""
    names = ready_queues()
    head = first(waiting(Stage.READY, columns, _job.queue == names.c.name, *where), MOST).lateral()
    return select(head).select_from(names.join(head, true())).subquery()

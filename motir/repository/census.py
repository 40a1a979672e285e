"""Counting the queues, the workers and the runs."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select, true, union

from motir.domain.overview import WorkerSummary
from motir.domain.states import JobState, RunStatus, Stage
from motir.repository.scans import MOST, bounded, given_up, ready_queues, waiting
from motir.repository.sql import (
    FLOAT,
    NOW,
    TIME,
    Query,
    Subject,
    first,
    in_state,
    known_jobs,
    leases,
    ledger,
    param,
    paused_queues,
    queue,
    word,
)

_FAILURES = (RunStatus.FAILED, RunStatus.TIMED_OUT, RunStatus.LOST)
_MOST_PRIORITIES = 100
_job = queue.c


class Tally(NamedTuple):
    """Jobs of one kind in one queue. `queue` is None on the mark that a scan of all queues was cut."""

    kind: str
    queue: str | None
    jobs: int
    oldest: datetime | None
    capped: bool


def _ready() -> Query:
    """The count is capped but the age is not: the oldest job leads one of the priorities."""
    names = ready_queues()
    lead = [_job.priority, _job.run_at]
    top = waiting(Stage.READY, lead, _job.queue == names.c.name).limit(word(1)).lateral()
    leads = select(names.c.name, top, word(1).label("depth")).select_from(names.join(top, true()))
    walk = leads.cte("leads", recursive=True)
    lower = waiting(Stage.READY, lead, _job.queue == walk.c.name, _job.priority < walk.c.priority)
    below = lower.limit(word(1)).lateral()
    step = select(walk.c.name, below, walk.c.depth + word(1)).select_from(walk.join(below, true()))
    walk = walk.union_all(step.where(walk.c.depth < word(_MOST_PRIORITIES)))
    oldest = select(walk.c.name, func.min(walk.c.run_at).label("at")).group_by(walk.c.name).subquery()
    head = first(waiting(Stage.READY, [_job.queue], _job.queue == oldest.c.name), MOST)
    count = select(func.count()).select_from(head.correlate(oldest).subquery()).scalar_subquery()
    return select(oldest.c.name, count, oldest.c.at)


class Census(Subject):
    """Each count stops at `most` rows."""

    def favour_indexes(self) -> None:
        """Until the transaction ends. A bounded scan looks dear to the planner, but ends early."""
        self._run(select(*(func.set_config(name, "off", True) for name in ("jit", "enable_seqscan"))))

    def queue_names(self) -> list[str]:
        """Those that are paused, or that a worker has declared a job for."""
        return list(self._run(union(select(known_jobs.c.queue), select(paused_queues.c.name))).scalars())

    def tallies(self, now: datetime, most: int) -> Iterator[Tally]:
        for name, jobs, oldest in self._run(_ready(), most=most):
            yield Tally("due", name, jobs, oldest, jobs == most)
        columns = [_job.queue, _job.run_at]
        for kind, rows in (
            ("due", waiting(Stage.TIME, columns, _job.run_at <= NOW)),
            ("due", waiting(Stage.TURN, columns)),
            ("due", waiting(Stage.LIMIT, columns)),
            ("scheduled", waiting(Stage.TIME, columns, _job.run_at > NOW)),
            ("running", select(*columns).where(in_state(queue, JobState.RUNNING))),
            ("dead", given_up(JobState.DEAD, columns)),
        ):
            row = bounded(rows).c
            statement = select(row.queue, func.count(), func.min(row.run_at)).group_by(row.queue)
            groups = self._run(statement, most=most, now=now).all()
            for name, jobs, oldest in groups:
                yield Tally(kind, name, jobs, oldest, False)
            if sum(group[1] for group in groups) == most:
                yield Tally(kind, None, 0, None, True)

    def workers(self, now: datetime) -> list[WorkerSummary]:
        lease = leases.c
        running = select(func.count()).where(in_state(queue, JobState.RUNNING), _job.worker_id == lease.id)
        statement = select(
            *(lease.id, lease.host, lease.pid, lease.concurrency, lease.queues, lease.job_ids),
            *(lease.started_at, lease.renewed_at, lease.expires_at > NOW, running.scalar_subquery()),
        )
        return [WorkerSummary(*row) for row in self._run(statement.order_by(lease.host, lease.pid), now=now)]

    def runs_since(self, since: datetime, most: int) -> int:
        rows = select(word(1)).where(ledger.c.finished_at >= param("since", TIME)).limit(MOST).subquery()
        return int(self._run(select(func.count()).select_from(rows), since=since, most=most).scalar_one())

    def runs_by_step(self, since: datetime, step: float) -> dict[int, tuple[int, int]]:
        """Runs and failures, by the number of whole steps from `since` to their end."""
        run, start = ledger.c, param("since", TIME)
        place = func.floor(func.date_part("epoch", run.finished_at - start) / param("step", FLOAT))
        failures = func.count().filter(run.status.in_([word(status) for status in _FAILURES]))
        statement = select(place.label("place"), func.count(), failures).where(run.finished_at >= start)
        result = self._run(statement.group_by("place"), since=since, step=step)
        return {int(row[0]): (row[1], row[2]) for row in result}

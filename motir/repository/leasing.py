"""Workers' leases, and the rows that a lapsed one leaves behind."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import delete, exists, insert, select, true, update

from motir.domain.run import Claim
from motir.domain.states import JobState
from motir.repository.sql import (
    BIGINT,
    FLOAT,
    NOW,
    Subject,
    among,
    first,
    in_state,
    leases,
    param,
    queue,
    seconds,
    word,
)

REAP_BATCH = 1000

_MINE = leases.c.id == param("id", BIGINT)
_TIMES = {"renewed_at": NOW, "expires_at": NOW + seconds(param("lease", FLOAT))}
_RENEW = update(leases).where(_MINE).values(_TIMES)


@dataclass(frozen=True, slots=True)
class Holder:
    """What a worker says of itself."""

    id: int
    host: str
    pid: int
    concurrency: int
    queues: Sequence[str] | None
    job_ids: Sequence[str]
    digests: Sequence[str]
    machine_zone: str | None = None


class Leasing(Subject):
    """One row for each worker, so a renewal costs the same however many jobs it holds."""

    def renew(self, holder: Holder, lease: float, now: datetime | None) -> None:
        if not self._run(_RENEW, id=holder.id, lease=lease, now=now).rowcount:
            self._run(insert(leases).values(**asdict(holder), **_TIMES, started_at=NOW), lease=lease, now=now)

    def give_up(self, holder: Holder) -> None:
        self._run(delete(leases).where(_MINE), id=holder.id)

    def in_other_zones(self, zone: str, now: datetime | None) -> list[tuple[str, str, list[str]]]:
        """The (host, zone, job ids) of live workers that read their crontabs in another zone."""
        lease = leases.c
        others = select(lease.host, lease.machine_zone, lease.job_ids).where(
            lease.machine_zone != zone, lease.expires_at >= NOW
        )
        return [(host, theirs, ids) for host, theirs, ids in self._run(others, now=now)]

    def abandoned(self, now: datetime | None) -> list[Claim]:
        """A batch of the running rows that no live lease covers."""
        job = queue.c
        covered = job.worker_id.in_(select(leases.c.id).where(leases.c.expires_at >= NOW))
        rows = select(job.token, job.id, job.job_id, job.attempts, job.max_attempts).where(
            in_state(queue, JobState.RUNNING), job.token.is_not(None), covered.is_not(true())
        )
        result = self._run(first(rows.order_by(job.worker_id), word(REAP_BATCH)), now=now)
        return [Claim(row[0], 0.0, *row[1:]) for row in result]

    def forget_lapsed(self, now: datetime | None) -> None:
        holds = exists().where(in_state(queue, JobState.RUNNING), queue.c.worker_id == leases.c.id)
        lapsed = (
            select(leases.c.id).where(leases.c.expires_at < NOW, ~holds).with_for_update(skip_locked=True)
        )
        self._run(delete(leases).where(among(leases.c.id, lapsed.correlate(None))), now=now)

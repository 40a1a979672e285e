"""What the fleet's code declares: jobs, their routing, and versions of schedules."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import exists, func, select, true, tuple_, update
from sqlalchemy.dialects.postgresql import insert

from motir.domain.job_spec import JobDefaults
from motir.repository.fires import JOB_COLUMNS
from motir.repository.sql import (
    NOW,
    TEXT,
    Expression,
    Kind,
    Subject,
    among,
    array_literal,
    batch,
    batch_values,
    known_jobs,
    leases,
    listed,
    schedules,
    versions,
)

_VERSION: dict[str, Kind] = {"schedule_id": TEXT, "digest": TEXT}


def _declared_live(digest: Expression) -> Expression:
    live = select(func.jsonb_array_elements_text(leases.c.digests)).where(leases.c.expires_at > NOW)
    return digest.in_(live).is_(true())


class Declarations(Subject):
    """Batches are written in sorted order, so that workers which start together cannot deadlock."""

    def declare_jobs(self, jobs: Sequence[JobDefaults]) -> None:
        statement = insert(known_jobs).from_select(list(JOB_COLUMNS), select(batch("job", JOB_COLUMNS)))
        changed = {name: statement.excluded[name] for name in JOB_COLUMNS if name != "job_id"}
        differs = tuple_(*(known_jobs.c[name] for name in changed)).is_distinct_from(
            tuple_(*changed.values())
        )
        upsert = statement.on_conflict_do_update(index_elements=["job_id"], set_=changed, where=differs)
        self._run(upsert, **batch_values(JOB_COLUMNS, sorted(jobs)))

    def known_jobs(self, job_id: str | None = None) -> dict[str, JobDefaults]:
        statement = select(*(known_jobs.c[name] for name in JOB_COLUMNS))
        if job_id is not None:
            statement = statement.where(known_jobs.c.job_id == job_id)
        return {row[0]: JobDefaults(*row) for row in self._run(statement)}

    def report_routing(self, job_ids: Collection[str], routed: bool, now: datetime) -> None:
        job = known_jobs.c
        stale = ~job.routed
        values: dict[str, object] = {"routed": routed}
        if not routed:
            stale = job.routed | (job.unrouted_at < NOW)
            values["unrouted_at"] = func.greatest(job.unrouted_at, NOW)
        # A locked row is being reported on by another worker at this very moment.
        free = select(job.job_id).where(listed(job.job_id, "ids"), stale).with_for_update(skip_locked=True)
        statement = update(known_jobs).where(among(job.job_id, free.correlate(None))).values(values)
        self._run(statement, ids=array_literal(job_ids), now=now)

    def introduce(self, declared: Sequence[tuple[str, str]]) -> None:
        """Number the (schedule id, digest) pairs that no code has declared before."""
        statement = insert(versions).from_select(list(_VERSION), select(batch("version", _VERSION)))
        self._run(statement.on_conflict_do_nothing(), **batch_values(_VERSION, sorted(declared)))

    def not_in_force(self, declared: Sequence[tuple[str, str]], live_at: datetime) -> dict[str, bool]:
        """The schedules that are not stored as declared, and for each whether a newer version is live."""
        mine, own, other = batch("mine", _VERSION).c, versions.alias("own"), versions.alias("other")
        outvoted = exists().where(
            own.c.schedule_id == mine.schedule_id,
            own.c.digest == mine.digest,
            other.c.schedule_id == mine.schedule_id,
            other.c.introduced > own.c.introduced,
            _declared_live(other.c.digest),
        )
        stored = select(schedules.c.digest).where(schedules.c.id == mine.schedule_id).scalar_subquery()
        statement = select(mine.schedule_id, outvoted).where(stored.is_distinct_from(mine.digest))
        return {
            row[0]: row[1] for row in self._run(statement, now=live_at, **batch_values(_VERSION, declared))
        }

    def is_declared(self, schedule_id: str, now: datetime | None) -> bool:
        """Whether a live worker declares any version of the schedule."""
        found = exists().where(versions.c.schedule_id == schedule_id, _declared_live(versions.c.digest))
        return bool(self._run(select(found), now=now).scalar())

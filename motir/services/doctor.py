"""Checks of what motir depends on: the server, the schema, the clock, NOTIFY, workers and vacuum."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from motir.domain.clock import Clock
from motir.domain.errors import SchemaOutOfDate
from motir.domain.spans import span
from motir.repository.database import Database
from motir.repository.examining import Holder
from motir.repository.job_queue import JobQueueRepository
from motir.repository.revision import current_revision
from motir.repository.urls import describe
from motir.services.schema import require_current

_SKEW_LIMIT = 5.0
_NOTIFY_PATIENCE = 2.0
_TRANSACTIONS_BEHIND = 50_000
_MOST_NAMED = 5

_RELEASE = {
    "session": "End it in its application, or with: SELECT pg_terminate_backend({name})",
    "prepared transaction": "End it with COMMIT PREPARED or ROLLBACK PREPARED.",
    "replication slot": "Let its standby catch up, or drop the slot.",
}


class Verdict(StrEnum):
    """With a warning motir still works. With a problem, jobs do not run or get ever slower."""

    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True, slots=True)
class Finding:
    """What one check saw and, unless that is ok, what to do."""

    check: str
    status: Verdict
    detail: str
    fix: str | None = None


def examine(database: Database, local: Clock, old_after: float) -> Iterator[Finding]:
    """`local` is this machine's clock. A transaction is old after `old_after` seconds. It stores nothing."""
    with database.repository() as repository:
        read_only = repository.examining.read_only()
        yield _server(database, repository, read_only)
        yield (schema := _schema(database, repository))
        yield _skew(repository, local)
        if not read_only:
            yield _notify(database)
        if schema.status is Verdict.OK:
            yield from _unserved(repository, repository.surveying.database_time())
        yield from judge_holders(repository.examining.holders(), old_after)


def _server(database: Database, repository: JobQueueRepository, read_only: bool) -> Finding:
    server = f"PostgreSQL {repository.examining.version()}, {describe(database.url)}"
    if read_only:
        return Finding("server", Verdict.PROBLEM, f"{server}, is read-only.", "Use the primary's URL.")
    return Finding("server", Verdict.OK, f"{server}.")


def _schema(database: Database, repository: JobQueueRepository) -> Finding:
    try:
        require_current(database, repository.connection())
    except SchemaOutOfDate as error:
        detail, run, command = str(error).rpartition(" Run: ")
        return Finding("schema", Verdict.PROBLEM, detail, (run + command).strip())
    revision = current_revision(repository.connection(), database.schema)
    return Finding("schema", Verdict.OK, f"{database.schema!r} is at revision {revision}.")


def _skew(repository: JobQueueRepository, local: Clock) -> Finding:
    before, theirs, after = local.now(), repository.surveying.database_time(), local.now()
    # The server read its clock somewhere between the two readings here, so a slow reply is no skew.
    ahead = (min(max(theirs, before), after) - theirs).total_seconds()
    if abs(ahead) <= _SKEW_LIMIT:
        return Finding("clock", Verdict.OK, f"This machine and the database differ by {abs(ahead):.2f} s.")
    return Finding(
        "clock",
        Verdict.WARNING,
        f"This machine is {span(ahead)} {'ahead of' if ahead > 0 else 'behind'} the database.",
        "Schedules fire by the database's clock. Check NTP on both.",
    )


def _notify(database: Database) -> Finding:
    # A channel of its own, so that no worker is woken.
    channel = "motir doctor"
    with database.explaining(), database.connect() as connection, database.connect() as other:
        listener = JobQueueRepository(connection, channel)
        if listener.notifications.behind_pooler():
            cause = "The database is behind a pooler, where LISTEN is not reliable."
        else:
            listener.notifications.listen()
            JobQueueRepository(other, channel).examining.announce()
            heard = listener.examining.hears(_NOTIFY_PATIENCE)
            connection.invalidate()  # or the pool would keep it, still listening
            if heard:
                return Finding("notify", Verdict.OK, "A NOTIFY arrived.")
            cause = f"A NOTIFY did not arrive within {_NOTIFY_PATIENCE:g} s."
    fix = "Jobs start by polling. For faster starts, give workers a direct --listen-url."
    return Finding("notify", Verdict.WARNING, cause, fix)


def _unserved(repository: JobQueueRepository, now: datetime) -> Iterator[Finding]:
    backlogs = repository.evidence.unclaimed(now, now)
    if not backlogs:
        yield Finding("jobs", Verdict.OK, "No due job lacks a worker that can run it.")
    for backlog in backlogs[:_MOST_NAMED]:
        waited = span((now - backlog.oldest).total_seconds())
        yield Finding(
            "jobs",
            Verdict.PROBLEM,
            f"No live worker can run {backlog.job_id!r} in queue {backlog.queue!r}: "
            f"{backlog.count:,} due, the oldest for {waited}.",
            "Start a worker that declares the job and serves the queue, or cancel them.",
        )
    if rest := backlogs[_MOST_NAMED:]:
        yield Finding("jobs", Verdict.PROBLEM, f"And {len(rest):,} more.", "See: motir health")
    for queue in repository.jobs.paused_queues()[:_MOST_NAMED]:
        yield Finding("jobs", Verdict.WARNING, f"Queue {queue!r} is paused.", "See: motir queues")


def judge_holders(holders: list[Holder], old_after: float) -> Iterator[Finding]:
    """While a snapshot is open, vacuum keeps the old rows of jobs, and each claim steps over them."""
    holders = sorted(holders, key=lambda holder: (holder.behind or 0, holder.seconds or 0), reverse=True)
    old = [
        holder
        for holder in holders
        if (holder.behind or 0) >= _TRANSACTIONS_BEHIND or (holder.seconds or 0) > old_after
    ]
    for holder in old[:_MOST_NAMED]:
        fix = _RELEASE[holder.kind].format(name=holder.name)
        if holder.behind is None:
            detail = f"An old transaction may hold locks: {_named(holder)}."
            yield Finding("transactions", Verdict.WARNING, detail, fix)
        else:
            detail = f"An old snapshot holds back vacuum, which slows every claim: {_named(holder)}."
            yield Finding("transactions", Verdict.PROBLEM, detail, fix)
    if rest := old[_MOST_NAMED:]:
        yield Finding("transactions", Verdict.WARNING, f"And {len(rest):,} more.")
    if not old:
        oldest = f" The oldest: {_named(holders[0])}." if holders else ""
        yield Finding("transactions", Verdict.OK, f"None is known to be over {span(old_after)} old.{oldest}")


def _named(holder: Holder) -> str:
    facts = [
        f"{holder.kind} {holder.name}",
        holder.role and f"role {holder.role!r}",
        holder.application and f"application {holder.application!r}",
        holder.state,
        "of unknown age" if holder.seconds is None else f"open for {span(holder.seconds)}",
        holder.behind and f"{holder.behind:,} transactions behind",
    ]
    return ", ".join(str(fact) for fact in facts if fact)

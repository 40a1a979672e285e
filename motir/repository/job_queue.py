"""The repository: one way in to every table."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection
from sqlalchemy.orm import Session, scoped_session

from motir.domain.bounds import check_integer, check_name
from motir.domain.clock import as_utc
from motir.domain.job_spec import JobDefaults
from motir.domain.results import EnqueueResult
from motir.repository.admission import Admission
from motir.repository.browsing import Browsing
from motir.repository.census import Census
from motir.repository.claiming import Claiming
from motir.repository.declarations import Declarations
from motir.repository.enqueueing import Enqueueing
from motir.repository.evidence import HealthEvidence
from motir.repository.examining import Examining
from motir.repository.fires import FireRows, Fires
from motir.repository.job_records import JobRecords
from motir.repository.leasing import Leasing
from motir.repository.notifications import Notifications
from motir.repository.pruning import Pruning
from motir.repository.schedule_store import ScheduleStore
from motir.repository.settling import Settling
from motir.repository.sql import Subject
from motir.repository.surveying import Surveying
from motir.repository.suspects import Suspects
from motir.repository.ticking import Ticking

SyncSession = Session | scoped_session[Any] | Connection
Part = TypeVar("Part", bound=Subject)


class _Part(Generic[Part]):
    """Makes a subject when it is used, so that a repository costs next to nothing to build."""

    def __init__(self, subject: type[Part]) -> None:
        self._subject = subject

    def __get__(self, repository: "JobQueueRepository", owner: type) -> Part:
        return self._subject(repository.connection, repository.schema)


class JobQueueRepository:
    """All access to motir's tables, in the caller's transaction. It never commits."""

    enqueueing = _Part(Enqueueing)
    fires = _Part(FireRows)
    ticking = _Part(Ticking)
    schedules = _Part(ScheduleStore)
    declarations = _Part(Declarations)
    admission = _Part(Admission)
    claiming = _Part(Claiming)
    settling = _Part(Settling)
    surveying = _Part(Surveying)
    leasing = _Part(Leasing)
    pruning = _Part(Pruning)
    jobs = _Part(JobRecords)
    evidence = _Part(HealthEvidence)
    suspects = _Part(Suspects)
    census = _Part(Census)
    browsing = _Part(Browsing)
    examining = _Part(Examining)
    notifications = _Part(Notifications)

    def __init__(self, session: SyncSession, schema: str = "motir") -> None:
        self.session = session
        self.schema = schema

    def connection(self) -> Connection:
        return self.session if isinstance(self.session, Connection) else self.session.connection()

    def enqueue_scheduled(self, *, job_id: str, scheduled_for: datetime, max_attempts: int) -> EnqueueResult:
        """A row for one fire of a job declared in code, or `AlreadyQueued` if the dedupe key holds one.

        The conflict raises nothing in PostgreSQL, so the transaction stays usable.
        """
        return self.enqueue_scheduled_many([(job_id, scheduled_for, max_attempts)])[0]

    def enqueue_scheduled_many(self, fires: Iterable[tuple[str, datetime, int]]) -> list[EnqueueResult]:
        """The same for a batch of (job_id, scheduled_for, max_attempts), with one result for each."""
        checked = [
            (
                check_name("job_id", job_id),
                as_utc("scheduled_for", at),
                check_integer("max_attempts", most, least=1),
            )
            for job_id, at, most in fires
        ]
        requests = [
            Fires(job_id, [at], JobDefaults(job_id, max_attempts=most)) for job_id, at, most in checked
        ]
        return self.fires.enqueue(requests, None)

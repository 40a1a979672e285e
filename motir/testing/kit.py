"""What a test does with its app: look at the queue, run what is due, and travel in time."""

import asyncio
from typing import Any

import msgspec

from motir.app.application import App
from motir.domain.clock import Duration
from motir.domain.errors import InvalidArgument, NotFound, did_you_mean
from motir.domain.job_spec import JobSpec
from motir.domain.records import QueuedJob, RunRecord
from motir.services.catalogue import HasId, job_id_of
from motir.testing.clock import FakeClock
from motir.testing.handlers import Handlers
from motir.testing.inline import InlineWorker


class Kit:
    """For an app on a migrated database and a FakeClock. `job` is a job or its id.

    What a handler raises, other than `motir.Retry`, is recorded and then raised to the test. With
    `raise_errors=False` it is only recorded, and the job retries as under a worker.
    """

    def __init__(self, app: App) -> None:
        if not isinstance(app.clock, FakeClock):
            raise InvalidArgument("Kit moves the app's clock. Use app.override(clock=FakeClock(...)) first.")
        self.app = app
        self.clock: FakeClock = app.clock
        self._worker: InlineWorker | None = None

    def enqueued(self, job: HasId | str, /, **arguments: Any) -> list[QueuedJob]:
        """The job's pending rows that have at least these arguments, oldest first."""
        signature = self._spec(job).signature
        if not signature.open and (unknown := arguments.keys() - signature.parameters.keys()):
            raise InvalidArgument(
                f"Job {job_id_of(job)!r} has no parameter {min(unknown)!r}."
                + did_you_mean(min(unknown), signature.parameters)
            )

        def matches(row: QueuedJob) -> bool:
            received = signature.load(msgspec.json.encode(row.payload).decode())
            return all(name in received and received[name] == value for name, value in arguments.items())

        pending = self.app.jobs.list(job_id=job_id_of(job), state="pending", limit=None)
        return [row for row in reversed(pending) if not arguments or matches(row)]

    def assert_enqueued(self, job: HasId | str, /, **arguments: Any) -> QueuedJob:
        """Exactly one pending row has these arguments. Returns it."""
        __tracebackhide__ = True
        found = self.enqueued(job, **arguments)
        if len(found) != 1:
            raise self._mismatch("one", job, arguments, len(found))
        return found[0]

    def assert_not_enqueued(self, job: HasId | str, /, **arguments: Any) -> None:
        __tracebackhide__ = True
        if found := self.enqueued(job, **arguments):
            raise self._mismatch("no", job, arguments, len(found))

    def runs(self, job: HasId | str) -> list[RunRecord]:
        """The job's attempts in the ledger, oldest first."""
        rows = self.app.jobs.list(job_id=self._spec(job).id, limit=None)
        runs = [run for job in self._reread([row.id for row in reversed(rows)]) for run in job.runs]
        return sorted(runs, key=lambda run: run.started_at)

    def run_due(self, *, raise_errors: bool = True) -> list[QueuedJob]:
        """Tick, and run jobs until none is due. Returns those that ran, as they stand afterwards."""
        return self.advance(raise_errors=raise_errors)

    def advance(self, by: Duration = 0, *, raise_errors: bool = True, **units: float) -> list[QueuedJob]:
        """Let time pass with a worker running: each fire, delay and retry is served at its own instant."""
        return self._advance(None, by, units, raise_errors)

    async def run_due_async(self, *, raise_errors: bool = True) -> list[QueuedJob]:
        return await self.advance_async(raise_errors=raise_errors)

    async def advance_async(
        self, by: Duration = 0, *, raise_errors: bool = True, **units: float
    ) -> list[QueuedJob]:
        """`advance`, with async handlers on the test's own event loop."""
        return await asyncio.to_thread(self._advance, asyncio.get_running_loop(), by, units, raise_errors)

    def outage(self, by: Duration = 0, **units: float) -> None:
        """Let time pass with every worker down. The next `run_due` shows what `catch_up` makes of it."""
        self._running_worker()
        self._worker = None
        self.clock.advance(by, **units)

    def _advance(
        self,
        loop: asyncio.AbstractEventLoop | None,
        by: Duration,
        units: dict[str, float],
        raise_errors: bool,
    ) -> list[QueuedJob]:
        end = FakeClock(self.clock.now())
        end.advance(by, **units)
        with Handlers(self.app.registry, loop) as handlers:
            ids = list(self._running_worker().work_until(end.now(), handlers, raise_errors))
        return self._reread(ids)

    def _running_worker(self) -> InlineWorker:
        # A test may declare a job at any point, and a worker reads the registry only when it starts.
        if self._worker is None or self._worker.job_ids != list(self.app.registry.jobs):
            self._worker = InlineWorker(self.app, self.clock)
        return self._worker

    def _reread(self, ids: list[int]) -> list[QueuedJob]:
        return [job for id in dict.fromkeys(ids) if (job := self.app.jobs.get(id))]

    def _spec(self, job: HasId | str) -> JobSpec:
        id, known = job_id_of(job), self.app.registry.jobs
        if id not in known:
            raise NotFound(f"The app declares no job {id!r}.{did_you_mean(id, known)}")
        return known[id]

    def _mismatch(
        self, wanted: str, job: HasId | str, arguments: dict[str, Any], found: int
    ) -> AssertionError:
        pending = [f"\n  {row.job_id} {row.payload}" for row in self.app.jobs.list(state="pending", limit=20)]
        queue = "Pending, newest first:" + "".join(pending) if pending else "Nothing is pending."
        expected = f"{wanted} pending {job_id_of(job)!r} with {arguments or 'any arguments'}"
        return AssertionError(f"Expected {expected}, found {found}. {queue}")

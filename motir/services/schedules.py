"""Schedules at run time: `app.schedules`."""

import asyncio
import builtins
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from motir.domain.bounds import MAX_BACKFILL_FIRES, Label, check_integer, check_name, optional_label
from motir.domain.clock import Clock, Duration, as_utc
from motir.domain.errors import InvalidArgument, NotFound, did_you_mean
from motir.domain.planning import Drop
from motir.domain.registry import Registry
from motir.domain.results import EnqueueResult
from motir.domain.schedule import Definition, Rules, Schedule
from motir.domain.states import DropReason, Overlap, Wake
from motir.repository.database import Repositories
from motir.repository.fires import Fires
from motir.repository.job_queue import JobQueueRepository
from motir.repository.schedule_store import Stored
from motir.services.asynchronous import asynchronous, without_blocking
from motir.services.catalogue import HasId, defaults_of, job_id_of, payload_of
from motir.services.schedule_writing import declared_in_code, refuse_declared, restart, store
from motir.services.timekeeping import now_through, pinned

_CHUNK = 10_000


class Schedules:
    """Each write takes `session=`, and then commits or rolls back with the caller."""

    def __init__(self, repositories: Repositories, registry: Registry, clock: Clock) -> None:
        self._repositories = repositories
        self._registry = registry
        self._clock = clock

    def put(
        self,
        id: str,
        *,
        job: HasId | str,
        cron: str,
        catch_up: str,
        timezone: str = "UTC",
        kwargs: Mapping[str, Any] | None = None,
        workspace_id: Label | None = None,
        overlap: str = "allow",
        jitter: Duration | None = None,
        max_delay: Duration | None = None,
        deadline: Duration | None = None,
        session: Any = None,
    ) -> None:
        """Create or replace a schedule. A new expression or zone applies from now; a pause stays."""
        rules = Rules.checked(cron, timezone, catch_up, overlap, jitter, max_delay, deadline)
        self._store({id: self._define(id, job, rules, kwargs, workspace_id)}, session)

    def put_many(self, schedules: Iterable[Mapping[str, Any]], *, session: Any = None) -> None:
        """`put` for a list of dicts of its arguments, all or none."""
        self._store(self._define_all(schedules), session)

    async def put_many_async(self, schedules: Iterable[Mapping[str, Any]], *, session: Any = None) -> None:
        """`put_many` with its checks on a thread. `session` may be an AsyncSession."""
        definitions = await asyncio.to_thread(self._define_all, schedules)
        await without_blocking(lambda session: self._store(definitions, session), session)

    def get(self, id: str, *, session: Any = None) -> Schedule | None:
        with self._repositories(session) as repository:
            return repository.schedules.get(check_name("A schedule's id", id))

    def list(
        self,
        *,
        job: HasId | str | None = None,
        workspace_id: Label | None = None,
        after: str | None = None,
        limit: int | None = None,
        session: Any = None,
    ) -> builtins.list[Schedule]:
        """In order of id. To page, pass the last id as `after`."""
        job_id = None if job is None else job_id_of(job)
        workspace = optional_label("workspace_id", workspace_id)
        after = check_name("after", after) if after else None
        limit = None if limit is None else check_integer("limit", limit, least=0)
        with self._repositories(session) as repository:
            return repository.schedules.page(after, limit, job_id=job_id, workspace_id=workspace)

    def dropped(self, id: str, *, limit: int = 100, session: Any = None) -> builtins.list[Drop]:
        """The fires that did not run, as ranges with their reasons, newest first."""
        check_integer("limit", limit, least=0)
        with self._repositories(session) as repository:
            return repository.schedules.dropped(check_name("A schedule's id", id), limit)

    def delete(self, id: str, *, session: Any = None) -> bool:
        """Whether there was such a schedule. Fires that are already queued still run."""
        with self._repositories(session) as repository:
            if self._in_code(check_name("A schedule's id", id)) or repository.declarations.is_declared(
                id, pinned(self._clock)
            ):
                raise InvalidArgument(
                    f"Schedule {id!r} is declared in code, which would bring it back. Pause it, or remove it "
                    "from the code and stop the workers that declare it."
                )
            return repository.schedules.delete(id)

    def pause(self, id: str, *, session: Any = None) -> None:
        """No more fires until `resume`, through restarts and deploys. Queued fires still run."""
        with self._repositories(session) as repository:
            self._stored(repository, id)
            repository.schedules.pause(id, pinned(self._clock))

    def resume(self, id: str, *, session: Any = None) -> None:
        """Fire again from now. The fires of the pause are recorded as dropped, not run."""
        with self._repositories(session) as repository:
            while (stored := self._stored(repository, id)).paused_at:
                now = now_through(repository, self._clock)
                resumed, dropped = restart(stored, stored.definition.rules, now, DropReason.PAUSED)
                if repository.schedules.rewrite([(resumed._replace(paused_at=None), dropped)], now):
                    repository.notifications.send(Wake.SURVEY)
                    return

    def run_now(self, id: str, *, session: Any = None) -> EnqueueResult:
        """One extra run, even while paused. It uses up no fire and leaves the cursor alone."""
        with self._repositories(session) as repository:
            return self._enqueue(repository, self._stored(repository, id).definition, [None], 0)[0]

    def backfill(
        self, id: str, start: datetime, end: datetime, *, session: Any = None
    ) -> builtins.list[EnqueueResult]:
        """The past fires in (start, end] that have no row, one step lower in priority.

        One result for each.
        """
        with self._repositories(session) as repository:
            definition, fires = self._past_fires(repository, id, start, end)
            return self._enqueue(repository, definition, [*fires], 1)

    def fires_to_backfill(self, id: str, start: datetime, end: datetime) -> builtins.list[datetime]:
        """The fires that `backfill` would cover."""
        with self._repositories() as repository:
            return self._past_fires(repository, id, start, end)[1]

    put_async = asynchronous(put)
    get_async = asynchronous(get)
    list_async = asynchronous(list)
    delete_async = asynchronous(delete)
    pause_async = asynchronous(pause)
    resume_async = asynchronous(resume)
    run_now_async = asynchronous(run_now)
    backfill_async = asynchronous(backfill)

    def _define_all(self, schedules: Iterable[Mapping[str, Any]]) -> dict[str, Definition]:
        definitions: dict[str, Definition] = {}
        for place, given in enumerate(schedules):
            try:
                rest = dict(given)
                id, job = rest.pop("id", None), rest.pop("job", None)
                kwargs, workspace_id = rest.pop("kwargs", None), rest.pop("workspace_id", None)
                definition = self._define(id, job, Rules.checked(**rest), kwargs, workspace_id)
                if definitions.setdefault(id, definition) != definition:
                    raise InvalidArgument(f"Schedule {id!r} is listed twice, with different values.")
            except (TypeError, ValueError) as error:
                kind = type(error) if isinstance(error, InvalidArgument) else InvalidArgument
                cause = str(error).replace("Rules.checked()", "put()").rstrip(".")
                raise kind(f"Item {place}: {cause}. Nothing was stored.") from None
        return definitions

    def _define(self, id: Any, job: Any, rules: Rules, kwargs: Any, workspace_id: Any) -> Definition:
        if self._in_code(check_name("A schedule's id", id)):
            raise declared_in_code(id)
        job_id = job_id_of(job)
        payload = payload_of(self._registry, job_id, kwargs)
        return Definition(id, job_id, rules, payload, optional_label("workspace_id", workspace_id))

    def _store(self, definitions: dict[str, Definition], session: Any) -> None:
        ids = sorted(definitions)
        with self._repositories(session, atomic=len(ids) > 1) as repository:
            for job_id in {definition.job_id for definition in definitions.values()}:
                defaults_of(repository, self._registry, job_id)
            now = now_through(repository, self._clock)
            for start in range(0, len(ids), _CHUNK):
                chunk = {id: definitions[id] for id in ids[start : start + _CHUNK]}
                store(repository, chunk, now, declared=False, may_replace=refuse_declared)
            repository.notifications.send(Wake.SURVEY)

    def _in_code(self, id: str) -> bool:
        return id in self._registry.jobs and self._registry.jobs[id].schedule is not None

    def _stored(self, repository: JobQueueRepository, id: str) -> Stored:
        found = repository.schedules.read([check_name("A schedule's id", id)])
        if not found and self._in_code(id):
            # Declared here, but no worker has started yet.
            now = now_through(repository, self._clock)
            store(
                repository,
                {id: self._registry.schedules()[id]},
                now,
                declared=True,
                may_replace=lambda _: False,
            )
            found = repository.schedules.read([id])
        if not found:
            near = [schedule.id for schedule in repository.schedules.page(id[:2], 500)]
            raise NotFound(f"There is no schedule {id!r}.{did_you_mean(id, near)}")
        return found[id]

    def _past_fires(
        self, repository: JobQueueRepository, id: str, start: datetime, end: datetime
    ) -> tuple[Definition, builtins.list[datetime]]:
        start, end = as_utc("start", start), as_utc("end", end)
        if start > end:
            raise InvalidArgument(f"start ({start.isoformat()}) is after end ({end.isoformat()}). Swap them.")
        definition = self._stored(repository, id).definition
        cron, now = definition.rules.evaluator(), now_through(repository, self._clock)
        if cron.next_after(max(start, now)) <= end:
            raise InvalidArgument(
                f"A backfill is for past fires, but end ({end.isoformat()}) is in the future."
            )
        fires = [*islice(takewhile(end.__ge__, cron.fires_after(start)), MAX_BACKFILL_FIRES + 1)]
        if len(fires) > MAX_BACKFILL_FIRES:
            raise InvalidArgument(
                f"The range holds more than {MAX_BACKFILL_FIRES:,} fires, the limit for one backfill. "
                f"End it at {fires[-2].isoformat()}, and start the next one there."
            )
        return definition, fires

    def _enqueue(
        self,
        repository: JobQueueRepository,
        of: Definition,
        instants: builtins.list[datetime | None],
        lower: int,
    ) -> builtins.list[EnqueueResult]:
        job = defaults_of(repository, self._registry, of.job_id)
        job = job._replace(priority=job.priority - lower)
        serial = of.rules.overlap != Overlap.ALLOW
        fires = Fires(of.id, instants, job, of.rules.timezone, of.kwargs, of.workspace_id, serial)
        return repository.fires.enqueue([fires], pinned(self._clock))

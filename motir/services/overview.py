"""The read side of the command line, the dashboard and the metrics. It needs only the database."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Unpack

from motir.domain import fire_history
from motir.domain.bounds import check_integer
from motir.domain.clock import Clock, Duration, as_seconds
from motir.domain.fire_history import Fire
from motir.domain.health import UNCLAIMED_AFTER, HealthEntry, assess
from motir.domain.overview import Activity, ActivityBucket, JobPage, Problems, QueueSummary, WorkerSummary
from motir.domain.schedule import Schedule
from motir.repository.database import Database
from motir.repository.job_queue import JobQueueRepository
from motir.services.jobs import Filters, job_filter
from motir.services.timekeeping import now_through

MOST_COUNTED = 50_000
MOST_JUDGED = 500
MOST_WAITING = 20_000
MOST_CHARTED = 100_000
MOST_SEARCHED = 200_000
JUDGED_AT_ONCE = 5000

_NARROWING = 6


class Overview:
    """Reads are bounded, whatever the size of the tables, and say when they met a bound. Two judge all."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    def queues(self) -> list[QueueSummary]:
        """By name. A due job is one whose time has come, even if a limit or its turn holds it back."""
        with self._reading() as (repository, now):
            tallies = list(repository.census.tallies(now, MOST_COUNTED))
            names = {*repository.census.queue_names(), *(tally.queue for tally in tallies if tally.queue)}
            paused = repository.jobs.paused_queues()
        values: dict[str, dict[str, Any]] = {name: defaultdict(int) for name in names}
        capped: dict[str | None, set[str]] = defaultdict(set)
        for kind, name, jobs, oldest, cut in tallies:
            if cut:
                capped[name].add(kind)
            if name:
                values[name][kind] += jobs
            if name and oldest and kind == "due":
                age = (now - oldest).total_seconds()
                values[name]["oldest_due_age"] = max(age, float(values[name]["oldest_due_age"]))
        return [
            QueueSummary(
                name, **values[name], paused=name in paused, capped=(*sorted(capped[name] | capped[None]),)
            )
            for name in sorted(names)
        ]

    def workers(self) -> list[WorkerSummary]:
        """Live ones, and lapsed ones that no other worker has cleared away yet."""
        with self._reading() as (repository, now):
            return repository.census.workers(now)

    def problems(self, limit: int | None = 100) -> Problems:
        """A quick look for what `app.health()` would find wrong. Of many schedules, it judges suspects."""
        with self._database.repository(atomic=True) as repository:
            now, (total, deadlines) = now_through(repository, self._clock), repository.suspects.totals()
            ids, complete = None, True
            if total > MOST_JUDGED:
                behind = repository.suspects.behind(now, MOST_JUDGED + 1)
                repository.census.favour_indexes()
                open_fires, unread = repository.suspects.with_open_fires(
                    now, MOST_JUDGED + 1, MOST_COUNTED, started=deadlines > 0
                )
                complete = not unread and max(len(behind), len({*open_fires})) <= MOST_JUDGED
                ids = {*behind[:MOST_JUDGED], *[*dict.fromkeys(open_fires)][:MOST_JUDGED]}
            else:
                repository.census.favour_indexes()
            entries = [assess(evidence, now) for evidence in repository.evidence.of_schedules(ids)]
            unclaimed, unread = repository.evidence.unclaimed_among(MOST_WAITING, now - UNCLAIMED_AFTER, now)
        total = len(entries) if ids is None else total
        return Problems.of(entries, unclaimed, limit, total, len(entries), complete=complete and not unread)

    def verdict(self, limit: int) -> Problems:
        """`ok` is that of `app.health()`. It judges in order of id until over `limit` are found wanting."""
        with self._database.repository(atomic=True) as repository:
            now, total = now_through(repository, self._clock), repository.suspects.totals()[0]
            repository.census.favour_indexes()
            found, judged, complete = _judge_in_order(repository, now, "", limit + 1)
            unclaimed = repository.evidence.unclaimed(now - UNCLAIMED_AFTER, now)
        return Problems.of(found, unclaimed, limit, judged if complete else total, judged, complete=complete)

    def unhealthy(self, after: str, limit: int) -> list[str]:
        """The next ids that are overdue or failing. Like `verdict`, it may have to judge every schedule."""
        with self._reading() as (repository, now):
            return [entry.schedule_id for entry in _judge_in_order(repository, now, after, limit)[0][:limit]]

    def health_of(self, ids: Collection[str]) -> dict[str, HealthEntry]:
        """By id, for those that exist."""
        with self._reading() as (repository, now):
            return {one.schedule_id: assess(one, now) for one in repository.evidence.of_schedules(ids)}

    def recent_fires(self, ids: Collection[str], count: int = 20) -> dict[str, list[Fire]]:
        """By id, for those that exist: up to `count` fires, oldest first."""
        with self._reading() as (repository, now):
            trails = repository.browsing.trails(ids, check_integer("count", count, least=0))
        return {trail.id: fire_history.recent(trail, now, count) for trail in trails}

    def activity(self, span: Duration = 86_400, buckets: int = 48) -> Activity:
        """Runs and failures up to now. The counts are exact: a span that holds too many is narrowed."""
        asked = step = as_seconds("span", span) / check_integer("buckets", buckets, least=1)
        with self._reading() as (repository, now):
            while True:
                since = datetime.fromtimestamp((now.timestamp() // step + 1 - buckets) * step, UTC)
                if step <= 1 or repository.census.runs_since(since, MOST_CHARTED) < MOST_CHARTED:
                    break
                step = max(step // _NARROWING, 1)
            counts = repository.census.runs_by_step(since, step)
        series = [
            ActivityBucket(since + timedelta(seconds=place * step), *counts.get(place, (0, 0)))
            for place in range(buckets)
        ]
        return Activity(series, step, step < asked)

    def search_schedules(
        self, text: str = "", *, after: str | None = None, limit: int = 100
    ) -> list[Schedule]:
        """In order of id, those whose id holds the text. To page, pass the last id as `after`."""
        with self._database.repository() as repository:
            return repository.browsing.schedules(text, after, check_integer("limit", limit, least=0))

    def schedules_named(self, ids: Collection[str]) -> dict[str, Schedule]:
        """By id, for those that exist."""
        with self._database.repository() as repository:
            return {schedule.id: schedule for schedule in repository.browsing.schedules_named(ids)}

    def search_jobs(
        self, *, before: int | None = None, limit: int = 50, **filters: Unpack[Filters]
    ) -> JobPage:
        """Like `app.jobs.list`, but a rare match costs more pages instead of a slow one."""
        where, limit = job_filter(None, filters), check_integer("limit", limit, least=1)
        with self._reading() as (repository, _):
            jobs, floor = repository.browsing.jobs(where, before, limit + 1, MOST_SEARCHED)
            errors = repository.browsing.last_errors([job.id for job in jobs[:limit]])
        return JobPage(jobs[:limit], errors, jobs[limit - 1].id if len(jobs) > limit else floor)

    @contextmanager
    def _reading(self) -> Iterator[tuple[JobQueueRepository, datetime]]:
        with self._database.repository(atomic=True) as repository:
            repository.census.favour_indexes()
            yield repository, now_through(repository, self._clock)


def _judge_in_order(
    repository: JobQueueRepository, now: datetime, after: str, enough: int
) -> tuple[list[HealthEntry], int, bool]:
    """The unhealthy, how many were judged to find `enough` of them, and whether that reached the end."""
    found: list[HealthEntry] = []
    judged = 0
    while True:
        batch = repository.evidence.of_schedules_after(after, JUDGED_AT_ONCE)
        found += [entry for evidence in batch if not (entry := assess(evidence, now)).ok]
        judged, complete = judged + len(batch), len(batch) < JUDGED_AT_ONCE
        if complete or len(found) >= enough:
            return found, judged, complete
        after = batch[-1].schedule_id

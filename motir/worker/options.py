"""A worker's settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypedDict

from motir.domain.bounds import check_integer, check_name
from motir.domain.clock import Duration, as_seconds, optional_seconds
from motir.domain.errors import InvalidArgument

MAX_CONCURRENCY = 10_000


class WorkerSettings(TypedDict, total=False):
    """The keywords of `app.worker`."""

    concurrency: int
    queues: Iterable[str] | None
    processes: int
    lease: Duration
    drain_timeout: Duration
    poll_interval: Duration
    retention: Duration | None
    max_jobs_per_process: int | None
    max_memory_mb: int | None
    listen_url: str | None


@dataclass(frozen=True, slots=True)
class WorkerOptions:
    """Checked values. Durations are seconds; with no `processes`, handlers run in this one."""

    concurrency: int
    queues: tuple[str, ...] | None
    processes: int
    lease: float
    drain_timeout: float
    poll_interval: float
    retention: float | None
    max_jobs_per_process: int | None
    max_memory_mb: int | None
    listen_url: str | None = field(repr=False)

    @classmethod
    def checked(
        cls,
        *,
        concurrency: int = 10,
        queues: Iterable[str] | None = None,
        processes: int = 0,
        lease: Duration = 30,
        drain_timeout: Duration = 20,
        poll_interval: Duration = 0.5,
        retention: Duration | None = 7 * 86_400,
        max_jobs_per_process: int | None = None,
        max_memory_mb: int | None = None,
        listen_url: str | None = None,
    ) -> "WorkerOptions":
        check_integer("concurrency", concurrency, least=1, most=MAX_CONCURRENCY)
        served = None
        if queues is not None:
            names = [queues] if isinstance(queues, str) else queues
            served = tuple(dict.fromkeys(check_name("A queue's name", name) for name in names))
            if not served:
                raise InvalidArgument(
                    "queues is empty, so nothing would run. Name some, or leave it out for all."
                )
        for name, count in (("max_jobs_per_process", max_jobs_per_process), ("max_memory_mb", max_memory_mb)):
            if count is not None and check_integer(name, count, least=1) and not processes:
                raise InvalidArgument(f"{name} recycles child processes. Set processes to 1 or more.")
        return cls(
            concurrency,
            served,
            min(check_integer("processes", processes, least=0), concurrency),
            as_seconds("lease", lease),
            as_seconds("drain_timeout", drain_timeout, zero=True),
            as_seconds("poll_interval", poll_interval),
            optional_seconds("retention", retention),
            max_jobs_per_process,
            max_memory_mb,
            listen_url,
        )

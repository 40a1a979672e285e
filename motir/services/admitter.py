"""Letting rows through the two gates: one at a time in a schedule, and within a job's limits."""

import math

from motir.domain.clock import Clock
from motir.domain.job_spec import JobSpec
from motir.domain.registry import Registry
from motir.repository.admission import PAGE, Usage
from motir.repository.job_queue import JobQueueRepository
from motir.services.timekeeping import pinned

_MOST_FOR_ONE_KEY = 1000
_MOST_AT_ONCE = 5000


class Admitter:
    """Each call takes one page of the schedules or keys that wait, and carries on where the last stopped.

    It returns how many rows it admitted, and in how many seconds to call again.
    """

    def __init__(self, registry: Registry, clock: Clock) -> None:
        self._jobs = registry.jobs
        self._clock = clock
        self._periods = {spec.id: spec.rate[1] for spec in registry.jobs.values() if spec.rate}
        self._after_schedule = ""
        self._after_key = ("", "")
        self._frees_in = math.inf  # the soonest that a rate has room, over the pages of this pass

    def turns(self, repository: JobQueueRepository) -> tuple[int, float]:
        lines = repository.admission.lines(self._after_schedule)
        heads = [line.head for line in lines if line.head is not None]
        admitted = repository.admission.admit_heads(lines[0].admissions, heads) if heads else 0
        if admitted is None:
            return 0, 0.0
        more = len(lines) == PAGE
        self._after_schedule = lines[-1].schedule_id if more else ""
        return admitted, 0.0 if more else math.inf

    def limits(self, repository: JobQueueRepository) -> tuple[int, float]:
        page = repository.admission.usage(self._after_key, self._periods, pinned(self._clock))
        grants, frees_in = [], self._frees_in
        for usage in page:
            spec = self._jobs.get(usage.job_id)
            if spec and (free := room(spec, usage)) > 0:
                grants.append((usage.job_id, usage.limit_key, min(free, _MOST_FOR_ONE_KEY)))
            if spec and spec.rate and usage.recent >= spec.rate[0] and usage.frees_in is not None:
                frees_in = min(frees_in, usage.frees_in)
        admitted = (
            repository.admission.admit_granted(page[0].admissions, grants, _MOST_AT_ONCE) if grants else 0
        )
        if admitted is None:
            return 0, 0.0
        if len(page) == PAGE:
            self._after_key, self._frees_in = (page[-1].job_id, page[-1].limit_key), frees_in
            return admitted, 0.0
        self._after_key, self._frees_in = ("", ""), math.inf
        return admitted, frees_in


def room(spec: JobSpec, usage: Usage) -> int:
    """How many more may be admitted. A row that is admitted but not started counts as starting now."""
    free = (spec.concurrency or _MOST_AT_ONCE) - usage.admitted
    return min(free, spec.rate[0] - usage.recent) if spec.rate else free

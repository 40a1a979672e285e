"""Finding a job by id: in this app's code or, for a caller without it, as workers last declared it."""

from collections.abc import Mapping
from typing import Any, Protocol

from motir.domain.bounds import check_name
from motir.domain.errors import InvalidPayload, NotFound, did_you_mean
from motir.domain.job_spec import JobDefaults
from motir.domain.json_values import to_json
from motir.domain.registry import Registry
from motir.repository.job_queue import JobQueueRepository


class HasId(Protocol):
    @property
    def id(self) -> str: ...


def job_id_of(job: HasId | str) -> str:
    return check_name("job", getattr(job, "id", job))  # type: ignore[arg-type]


def defaults_of(repository: JobQueueRepository, registry: Registry, job_id: str) -> JobDefaults:
    if spec := registry.jobs.get(job_id):
        return spec.defaults
    known = repository.declarations.known_jobs()
    if job_id not in known:
        raise NotFound(
            f"No job {job_id!r} is declared, here or by any worker that has run."
            + (did_you_mean(job_id, [*known, *registry.jobs]) or " Start a worker that declares it first.")
        )
    return known[job_id]


def payload_of(registry: Registry, job_id: str, kwargs: Mapping[str, Any] | None) -> str:
    """Checked against the handler if this app has it. Otherwise it must be plain JSON."""
    kwargs = {} if kwargs is None else kwargs
    if spec := registry.jobs.get(job_id):
        return spec.signature.dump(kwargs)
    try:
        payload, rich = to_json(kwargs)
    except InvalidPayload as error:
        raise InvalidPayload(f"The arguments for job {job_id!r} cannot be stored: {error}.") from None
    if rich or not isinstance(kwargs, dict):
        raise InvalidPayload(
            f"The arguments for job {job_id!r} must be a JSON object of plain values, by name."
        )
    return payload

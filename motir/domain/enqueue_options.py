"""What an enqueue asks for, checked before any SQL."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from motir.domain.bounds import Label, check_integer, optional_label
from motir.domain.clock import Duration, as_seconds, as_utc, optional_seconds
from motir.domain.errors import InvalidArgument, InvalidPayload
from motir.domain.job_spec import JobDefaults, JobSpec

# The columns and options of a new row that are set. It holds no None.
Row = dict[str, Any]

KEY_TTL = 24 * 3600.0
_CHUNK = 1000


def options_row(
    *,
    run_at: datetime | None = None,
    delay: Duration | None = None,
    priority: int | None = None,
    key: Label | None = None,
    key_ttl: Duration | None = None,
    debounce: Duration | None = None,
    limit_key: Label | None = None,
    workspace_id: Label | None = None,
) -> Row:
    """The options of `using`, checked, as the repository takes them."""
    if sum(when is not None for when in (run_at, delay, debounce)) > 1:
        raise InvalidArgument("run_at, delay and debounce each say when the job runs. Pass only one.")
    if key is None and (key_ttl is not None or debounce is not None):
        raise InvalidArgument("key_ttl and debounce apply to a key. Pass key= as well.")
    if key_ttl is not None and debounce is not None:
        raise InvalidArgument("A debounced job frees its key when it starts. Leave out key_ttl.")
    row = {
        "run_at": None if run_at is None else as_utc("run_at", run_at),
        "delay": optional_seconds("delay", delay, zero=True),
        "priority": None if priority is None else check_integer("priority", priority),
        "key": optional_label("key", key),
        "limit_key": optional_label("limit_key", limit_key),
        "workspace_id": optional_label("workspace_id", workspace_id),
    }
    if debounce is not None:
        row["delay"] = as_seconds("debounce", debounce)
    elif key is not None:
        row["key_ttl"] = KEY_TTL if key_ttl is None else as_seconds("key_ttl", key_ttl, zero=True)
    return {name: value for name, value in row.items() if value is not None}


def job_row(job: JobDefaults, options: Row) -> Row:
    row = job._asdict() | options
    if job.limit_by is None and "limit_key" in options:
        raise InvalidArgument(
            f"Job {job.job_id!r} has no limit for limit_key to divide. Add concurrency= or rate=."
        )
    if job.limit_by is None or "limit_key" in options:
        del row["limit_by"]
    return row


def dump_all(spec: JobSpec, batch: Iterable[Mapping[str, Any]]) -> list[str]:
    if isinstance(batch, Mapping | str) or not isinstance(batch, Iterable):
        raise InvalidPayload(
            f"enqueue_many takes a list with a dict for each job, not a {type(batch).__name__}."
        )
    payloads: list[str] = []
    dump, dump_plain = spec.signature.dump, spec.signature.dump_plain
    try:
        if isinstance(batch, list):
            for start in range(0, len(batch), _CHUNK):
                chunk = batch[start : start + _CHUNK]
                payloads.extend(dump_plain(chunk) or map(dump, chunk))
        else:
            payloads.extend(map(dump, batch))  # one by one: a generator may keep changing one dict
    except InvalidPayload as error:
        raise InvalidPayload(f"Item {len(payloads)}: {error} Nothing was enqueued.") from None
    return payloads

"""Which jobs motir fires, while others stay with another scheduler."""

import os
from collections.abc import Callable
from functools import lru_cache

ROUTING_VARIABLE = "MOTIR_POSTGRES_JOB_IDS"

Routing = Callable[[str], bool]


def route_all(job_id: str) -> bool:
    """Route every job to motir."""
    return True


def routed_to_engine(job_id: str) -> bool:
    """Whether the comma-separated MOTIR_POSTGRES_JOB_IDS lists the job, at this moment."""
    return job_id in listed_job_ids()


def routed_command(job_id: str) -> bool:
    """Every crontab line is routed, unless MOTIR_POSTGRES_JOB_IDS is set."""
    return ROUTING_VARIABLE not in os.environ or routed_to_engine(job_id)


def listed_job_ids() -> frozenset[str]:
    return _split(os.environ.get(ROUTING_VARIABLE, ""))


@lru_cache(maxsize=1)
def _split(listed: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, listed.split(","))))


def is_configured(routing: Routing | None) -> bool:
    """False in the one set-up where nothing is routed and nobody chose that."""
    return routing is not None or ROUTING_VARIABLE in os.environ

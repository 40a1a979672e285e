"""A schedule's rules, whether code declares them or the application puts them at run time."""

from dataclasses import astuple, dataclass, fields
from datetime import datetime
from hashlib import blake2b
from typing import Any

from motir.domain.bounds import check_choice
from motir.domain.clock import Duration, optional_seconds
from motir.domain.cron import Cron
from motir.domain.errors import InvalidArgument
from motir.domain.states import CatchUp, Overlap


@dataclass(frozen=True, slots=True)
class Rules:
    """When a schedule fires, and what becomes of late and overlapping fires. Durations are seconds."""

    cron: str
    timezone: str
    catch_up: str
    overlap: str = Overlap.ALLOW.value
    jitter: float | None = None
    max_delay: float | None = None
    deadline: float | None = None

    @classmethod
    def checked(
        cls,
        cron: str,
        timezone: str = "UTC",
        catch_up: str | None = None,
        overlap: str = "allow",
        jitter: Duration | None = None,
        max_delay: Duration | None = None,
        deadline: Duration | None = None,
    ) -> "Rules":
        Cron(cron, timezone)
        if catch_up is None:
            raise InvalidArgument(
                "catch_up is required with cron. Say which missed fires still run: 'all', 'latest' or 'skip'."
            )
        return cls(
            cron,
            timezone,
            check_choice("catch_up", catch_up, CatchUp).value,
            check_choice("overlap", overlap, Overlap).value,
            optional_seconds("jitter", jitter, zero=True),
            optional_seconds("max_delay", max_delay),
            optional_seconds("deadline", deadline),
        )

    @classmethod
    def if_scheduled(cls, cron: str | None, *rest: Any) -> "Rules | None":
        """None without `cron`, provided that no option for a schedule was given."""
        if cron is not None:
            return cls.checked(cron, *rest)
        for field, value, unset in zip(
            fields(cls)[1:], rest, ("UTC", None, "allow", None, None, None), strict=True
        ):
            if value != unset:
                raise InvalidArgument(
                    f"{field.name} applies to a schedule. Add cron=, or leave {field.name} out."
                )
        return None

    def evaluator(self) -> Cron:
        return Cron(self.cron, self.timezone)


@dataclass(frozen=True, slots=True)
class Definition:
    """All that a user says about a schedule. `kwargs` is JSON."""

    id: str
    job_id: str
    rules: Rules
    kwargs: str = "{}"
    workspace_id: str | None = None

    @property
    def digest(self) -> str:
        """Tells the versions of a declared schedule apart during a deploy."""
        return blake2b(repr((self.id, astuple(self.rules))).encode(), digest_size=12).hexdigest()


@dataclass(frozen=True, slots=True)
class Schedule:
    """A stored schedule. `declared` tells one in code from one put at run time."""

    id: str
    job_id: str
    cron: str
    timezone: str
    catch_up: str
    overlap: str
    jitter: float | None
    max_delay: float | None
    deadline: float | None
    kwargs: dict[str, Any]
    workspace_id: str | None
    declared: bool
    paused: bool
    last_scheduled_for: datetime | None
    next_fire_at: datetime | None


def jitter_offset(schedule_id: str, jitter: float | None) -> float:
    """Seconds from each fire to its `run_at`: under `jitter`, and the same on every machine."""
    if not jitter:
        return 0.0
    return jitter * int.from_bytes(blake2b(schedule_id.encode(), digest_size=4).digest()) / 2**32

"""What a crontab declares."""

from dataclasses import dataclass, field

from motir.domain.states import CatchUp, Overlap


@dataclass(frozen=True, slots=True)
class Entry:
    """One job line, with the variables and options above it. The defaults are cron's.

    The fields that often hold passwords are left out of the repr.
    """

    line: int
    id: str
    expression: str
    timezone: str
    command: str = field(repr=False)
    stdin: str = field(default="", repr=False)
    environment: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    user: str | None = None
    catch_up: str = CatchUp.SKIP.value
    overlap: str = Overlap.ALLOW.value
    timeout: float | None = None
    max_attempts: int = 1


@dataclass(frozen=True, slots=True)
class Crontab:
    """A file's entries, in order.

    `notices` are for the user: lines that are legal, but may not do what they seem to.
    `default_zone` is the zone of the lines with no `CRON_TZ`, or None if there is no such line.
    """

    entries: tuple[Entry, ...]
    notices: tuple[str, ...]
    default_zone: str | None

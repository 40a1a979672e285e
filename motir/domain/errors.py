"""Every error that motir raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class MotirError(Exception):
    """Root of motir's errors. The message names the cause and the fix."""


class InvalidArgument(MotirError, ValueError):
    """A value that motir cannot use."""


class InvalidCron(InvalidArgument):
    """A cron expression or time zone that cannot be evaluated."""


class InvalidPayload(InvalidArgument, TypeError):
    """Arguments that do not fit the handler, or that JSON cannot carry."""


class DuplicateJob(InvalidArgument):
    """Two jobs of one app share an id."""


class NotFound(MotirError, LookupError):
    """No job, queued job or schedule has that id."""


class EmptyRegistryError(MotirError):
    """There is nothing to schedule or run."""


class RoutingNotConfigured(MotirError):
    """Nothing says which jobs motir should fire."""

    def __str__(self) -> str:
        return (
            "No job is routed to motir, so nothing would ever fire. "
            "Pass routing=motir.route_all to motir.App, "
            "or set MOTIR_POSTGRES_JOB_IDS to the comma-separated ids of the jobs that motir fires."
        )


class DatabaseNotConfigured(MotirError):
    """There is no usable database URL."""


class DatabaseUnavailable(MotirError):
    """The database cannot be reached, or refuses the connection."""


class SchemaOutOfDate(MotirError):
    """motir's tables are missing, or older than this code needs."""


class AppLoadError(MotirError):
    """The app that a command names cannot be loaded."""


class WaitTimeout(MotirError, TimeoutError):
    """The job that was waited for has not ended yet."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""

"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


Url = Annotated[
    str | None, typer.Option("--url", help="The database. Default: DATABASE_URL, else `motir dev`'s.")
]
Schema = Annotated[str, typer.Option(help="The PostgreSQL schema that holds motir's tables.")]

AppName = Annotated[
    str | None,
    typer.Argument(metavar="[APP]", help="module:attribute or path/to/file.py. Optional with --crontab."),
]
Crontabs = Annotated[
    list[str] | None, typer.Option("--crontab", metavar="FILE", help="Run this crontab's lines. Repeatable.")
]
System = Annotated[bool, typer.Option("--system", help="The crontab has a user column, as in /etc/cron.d.")]
Concurrency = Annotated[int, typer.Option(help="Jobs that run at once.")]
Queues = Annotated[str | None, typer.Option(help="Comma-separated queues to serve. Default: all.")]
Processes = Annotated[int, typer.Option(min=1, help="Child processes that share the slots.")]
Lease = Annotated[float, typer.Option(help="Seconds after which a silent worker's jobs are taken over.")]
DrainTimeout = Annotated[float, typer.Option(help="Seconds that running jobs get to finish at shutdown.")]
Format = Annotated[LogFormat, typer.Option("--log-format")]
Level = Annotated[
    LogLevel, typer.Option("--log-level", case_sensitive=False, help="debug also logs each success.")
]

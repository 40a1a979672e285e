"""`motir worker`."""

import signal
import sys
from typing import Annotated

import typer

from motir.cli import options
from motir.cli.options import LogFormat, LogLevel


def worker(
    app: options.AppName,
    concurrency: options.Concurrency = 10,
    queues: options.Queues = None,
    processes: options.Processes = 1,
    lease: options.Lease = 30,
    drain_timeout: options.DrainTimeout = 20,
    poll_interval: Annotated[float, typer.Option(help="Seconds between polls of an idle worker.")] = 0.5,
    retention_days: Annotated[
        float, typer.Option(min=0, help="Days to keep finished jobs; 0 keeps all.")
    ] = 7,
    max_jobs_per_process: Annotated[
        int | None, typer.Option(help="Replace a child after this many jobs.")
    ] = None,
    max_memory_mb: Annotated[
        int | None, typer.Option(help="Replace a child that has used this much.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="The database, in place of the app's own.")] = None,
    listen_url: Annotated[
        str | None,
        typer.Option(envvar="MOTIR_LISTEN_URL", help="A direct connection for LISTEN, past a pooler."),
    ] = None,
    schema: Annotated[str | None, typer.Option(help="The schema, in place of the app's own.")] = None,
    log_format: options.Format = LogFormat.TEXT,
    log_level: options.Level = LogLevel.INFO,
) -> None:
    """Fire schedules and run jobs until SIGTERM or Ctrl-C. Start as many as you like."""
    exit_quietly_on_signals()
    from motir.app.loading import opened
    from motir.app.source import Source

    source = Source(app, url, schema, log_level.value, log_format.value)
    with opened(source) as loaded:
        loaded.worker(
            source=source,
            concurrency=concurrency,
            queues=split_queues(queues),
            processes=processes,
            lease=lease,
            drain_timeout=drain_timeout,
            poll_interval=poll_interval,
            retention=retention_days * 86_400 or None,
            max_jobs_per_process=max_jobs_per_process,
            max_memory_mb=max_memory_mb,
            listen_url=listen_url,
        ).run()


def split_queues(queues: str | None) -> list[str] | None:
    return None if queues is None else [name.strip() for name in queues.split(",") if name.strip()]


def exit_quietly_on_signals() -> None:
    """Before the worker runs, and after, there is nothing to drain."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))

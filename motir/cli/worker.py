"""`motir worker`."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import options
from motir.cli.options import LogFormat, LogLevel
from motir.domain.errors import InvalidArgument

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.app.source import Source

log = logging.getLogger("motir.worker")


def worker(
    app: options.AppName = None,
    crontab: options.Crontabs = None,
    system: options.System = False,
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
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve /healthz and /metrics on this port.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address that the metrics port is on.")] = "127.0.0.1",
    log_format: options.Format = LogFormat.TEXT,
    log_level: options.Level = LogLevel.INFO,
) -> None:
    """Fire schedules and run jobs until SIGTERM or Ctrl-C. Start as many as you like."""
    exit_quietly_on_signals()
    from motir.app.source import Source

    source = Source(app, url, schema, log_level.value, log_format.value)
    with loaded_with_crontabs(source, crontab, system) as loaded, ExitStack() as stack:
        made = loaded.worker(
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
        )
        if metrics_port is not None:
            from motir.monitoring import serve

            address = stack.enter_context(serve(loaded, made, metrics_port, metrics_host))
            log.info("Monitoring: %s/healthz and /metrics", address)
        gc.freeze()  # or each full collection walks all that was imported, and stalls the loop for 30 ms
        made.run()


@contextmanager
def loaded_with_crontabs(source: "Source", crontabs: list[str] | None, system: bool) -> Iterator["App"]:
    from motir.app.loading import opened

    if not crontabs and source.app is None:
        raise InvalidArgument(
            "There is nothing to run. Name an app (myapp.jobs:app), or pass --crontab FILE."
        )
    if not crontabs and system:
        raise InvalidArgument("--system says how to read a crontab. Pass --crontab FILE as well.")
    with opened(source) as app:
        for path in crontabs or ():
            app.load_crontab(path, system=system)
        if crontabs and not app.registry.jobs:
            raise InvalidArgument(
                f"The crontab {crontabs[0]!r} has no job line, so nothing would run. Add one."
            )
        yield app


def split_queues(queues: str | None) -> list[str] | None:
    return None if queues is None else [name.strip() for name in queues.split(",") if name.strip()]


def exit_quietly_on_signals() -> None:
    """Before the worker runs, and after, there is nothing to drain."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    report = sys.unraisablehook

    def signal_again(dropped: "sys.UnraisableHookArgs") -> None:
        # Python drops an exit that is raised inside a finalizer, and every import runs some.
        if dropped.exc_type is SystemExit:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGTERM]).start()
        else:
            report(dropped)

    sys.unraisablehook = signal_again

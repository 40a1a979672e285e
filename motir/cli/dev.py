"""`motir dev`."""

import logging
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import options
from motir.cli.options import LogFormat, LogLevel
from motir.cli.worker import exit_quietly_on_signals, loaded_with_crontabs, split_queues
from motir.domain.errors import MotirError

if TYPE_CHECKING:
    from motir.app.application import App

log = logging.getLogger("motir.dev")


def dev(
    app: options.AppName = None,
    crontab: options.Crontabs = None,
    system: options.System = False,
    port: Annotated[
        int | None,
        typer.Option(help="The dashboard's port. Default: 8642, or a free one if that is taken."),
    ] = None,
    concurrency: options.Concurrency = 10,
    queues: options.Queues = None,
    processes: options.Processes = 1,
    lease: options.Lease = 30,
    drain_timeout: options.DrainTimeout = 20,
    log_format: options.Format = LogFormat.TEXT,
    log_level: options.Level = LogLevel.INFO,
) -> None:
    """Run a private PostgreSQL in .motir/, a worker and the dashboard, until Ctrl-C. Data is kept."""
    exit_quietly_on_signals()
    from motir.app.source import Source
    from motir.app.wiring import DEV_DIRECTORY
    from motir.embedded import EmbeddedServer

    source = Source(app, log_level=log_level.value, log_format=log_format.value)
    with (
        loaded_with_crontabs(source, crontab, system) as loaded,
        EmbeddedServer(Path.cwd() / DEV_DIRECTORY) as server,
        loaded.override(url=server.url),
        ExitStack() as stack,
    ):
        log.info("Private database: %s", server.url)
        if os.environ.get("DATABASE_URL"):
            log.warning(
                "DATABASE_URL is set, and ignored here. Other programs must unset it to reach this database"
            )
        loaded.migrate()
        _serve_dashboard(loaded, port, stack)
        loaded.worker(
            source=replace(source, url=server.url),
            concurrency=concurrency,
            queues=split_queues(queues),
            processes=processes,
            lease=lease,
            drain_timeout=drain_timeout,
        ).run()


def _serve_dashboard(app: "App", port: int | None, stack: ExitStack) -> None:
    try:
        from motir.web import serve_in_background
    except MotirError as missing:
        log.warning("%s Running on without it.", missing)
    else:
        log.info("Dashboard: %s", stack.enter_context(serve_in_background(app, port)))

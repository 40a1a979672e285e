"""`motir dev`."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from motir.cli import options
from motir.cli.options import LogFormat, LogLevel
from motir.cli.worker import exit_quietly_on_signals, loaded_with_crontabs, split_queues

log = logging.getLogger("motir.dev")


def dev(
    app: options.AppName = None,
    crontab: options.Crontabs = None,
    system: options.System = False,
    concurrency: options.Concurrency = 10,
    queues: options.Queues = None,
    processes: options.Processes = 1,
    lease: options.Lease = 30,
    drain_timeout: options.DrainTimeout = 20,
    log_format: options.Format = LogFormat.TEXT,
    log_level: options.Level = LogLevel.INFO,
) -> None:
    """Start a private PostgreSQL in .motir/, migrate it and run a worker, until Ctrl-C. Data is kept."""
    exit_quietly_on_signals()
    from motir.app.source import Source
    from motir.app.wiring import DEV_DIRECTORY
    from motir.embedded import EmbeddedServer

    source = Source(app, log_level=log_level.value, log_format=log_format.value)
    with (
        loaded_with_crontabs(source, crontab, system) as loaded,
        EmbeddedServer(Path.cwd() / DEV_DIRECTORY) as server,
        loaded.override(url=server.url),
    ):
        log.info("Private database: %s", server.url)
        if os.environ.get("DATABASE_URL"):
            log.warning(
                "DATABASE_URL is set, and ignored here. Other programs must unset it to reach this database"
            )
        loaded.migrate()
        loaded.worker(
            source=replace(source, url=server.url),
            concurrency=concurrency,
            queues=split_queues(queues),
            processes=processes,
            lease=lease,
            drain_timeout=drain_timeout,
        ).run()

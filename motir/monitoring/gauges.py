"""The gauges that describe the database. Every worker reports the same values."""

import logging
import math
import threading
from collections.abc import Iterator
from time import monotonic

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy.exc import SQLAlchemyError

from motir.app.application import App
from motir.domain.errors import MotirError
from motir.services.overview import Overview

log = logging.getLogger("motir.monitoring")

FRESH_FOR = 5.0


class DatabaseGauges:
    """Read when scraped, and kept for a few seconds, so that no scraper can load the database."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._gauges: list[Metric] = []
        self._read_at = -math.inf

    def read(self) -> list[Metric]:
        """Without a database the gauges are left out, since stale or zero values would look healthy."""
        with self._lock:
            if monotonic() - self._read_at >= FRESH_FOR:
                try:
                    self._gauges = list(_gauges(Overview(self._app.database, self._app.clock)))
                except (MotirError, SQLAlchemyError) as error:
                    log.debug("The database's gauges cannot be read: %s", error)
                    self._gauges = []
                self._read_at = monotonic()
            up = GaugeMetricFamily("motir_database_up", "Whether it could be read.", int(bool(self._gauges)))
            return [up, *self._gauges]


def _gauges(overview: Overview) -> Iterator[Metric]:
    jobs = GaugeMetricFamily("motir_queue_jobs", "Jobs in the queue.", labels=["queue", "state"])
    age = GaugeMetricFamily(
        "motir_queue_oldest_due_seconds", "How long the oldest due job has waited.", labels=["queue"]
    )
    paused = GaugeMetricFamily("motir_queue_paused", "Whether the queue is paused.", labels=["queue"])
    for queue in overview.queues():
        for state in ("due", "scheduled", "running", "dead"):
            jobs.add_metric([queue.name, state], getattr(queue, state))
        age.add_metric([queue.name], queue.oldest_due_age or 0)
        paused.add_metric([queue.name], int(queue.paused))
    yield from (jobs, age, paused)

    problems = overview.problems(limit=0)
    unclaimed = sum(backlog.count for backlog in problems.unclaimed)
    yield GaugeMetricFamily("motir_schedules", "Stored schedules.", problems.schedules)
    yield GaugeMetricFamily("motir_schedules_overdue", "Schedules that are overdue.", problems.overdue)
    yield GaugeMetricFamily("motir_schedules_failing", "Schedules whose last fire is dead.", problems.failing)
    yield GaugeMetricFamily("motir_jobs_unclaimed", "Jobs long due that no live worker can run.", unclaimed)

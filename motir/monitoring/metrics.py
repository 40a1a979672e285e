"""Prometheus metrics. Needs the `metrics` extra.

Labels are job ids and queue names, which code declares, and never schedules or workspaces, which grow.
"""

from collections.abc import Iterator, Sequence
from time import monotonic

from prometheus_client import Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector, CollectorRegistry

from motir.app.application import App
from motir.domain.settlement import Settlement
from motir.domain.states import RunStatus
from motir.monitoring.gauges import DatabaseGauges
from motir.worker.worker import Worker

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)


class Metrics(Collector):
    """One worker's runs from now on, and the whole database's gauges. Any registry can take it."""

    def __init__(self, app: App, worker: Worker) -> None:
        self._worker = worker
        self._gauges = DatabaseGauges(app)
        self._runs = Counter("motir_runs", "Attempts that ended.", ["job_id", "status"], registry=None)
        self._duration = _histogram("motir_run_duration_seconds", "How long handlers ran.")
        self._lag = _histogram("motir_fire_lag_seconds", "From a fire to the start of its first attempt.")
        # increase() cannot see the step from no series to one, which would hide a job's first failure.
        for job_id in app.registry.jobs:
            for status in RunStatus:
                self._runs.labels(job_id, status.value)
        worker.observers.append(self._observe)

    def collect(self) -> Iterator[Metric]:
        for metric in (self._runs, self._duration, self._lag):
            yield from metric.collect()
        yield GaugeMetricFamily(
            "motir_worker_seconds_since_progress",
            "Time since the worker's loop last came round.",
            self._worker.seconds_since_progress(),
        )
        yield from self._gauges.read()

    def describe(self) -> list[Metric]:
        """Without this, a registry would query the database when it takes the collector."""
        return []

    def text(self) -> str:
        """In Prometheus's text format."""
        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry).decode()

    def close(self) -> None:
        """Stop counting."""
        self._worker.observers.remove(self._observe)

    def _observe(self, settlements: Sequence[Settlement]) -> None:
        fires = []
        for claim, outcome, verdict in settlements:
            if verdict.status is None:
                continue
            self._runs.labels(claim.job_id, verdict.status.value).inc()
            if outcome.started:
                self._duration.labels(claim.job_id).observe(outcome.finished - outcome.started)
                if claim.scheduled_for and claim.attempt == 1 and not verdict.refund:
                    fires.append((claim.job_id, claim.scheduled_for.timestamp(), outcome.started))
        if fires:
            epoch = self._worker.now().timestamp() - monotonic()
            for job_id, fire, started in fires:
                self._lag.labels(job_id).observe(max(epoch + started - fire, 0))


def _histogram(name: str, meaning: str) -> Histogram:
    return Histogram(name, meaning, ["job_id"], buckets=_SECONDS, registry=None)

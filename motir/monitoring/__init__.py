"""Liveness, Prometheus metrics and OpenTelemetry spans. Nothing here runs until it is asked for.

This module needs no extra. `motir.monitoring.metrics` and `motir.monitoring.tracing` each need theirs.
"""

from motir.monitoring.endpoint import is_live, serve

__all__ = ["is_live", "serve"]

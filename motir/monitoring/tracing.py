"""OpenTelemetry spans. Needs the `tracing` extra."""

from contextlib import AbstractContextManager

from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanKind, TracerProvider, get_current_span, get_tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from motir.app.application import App
from motir.domain.run import Run

_HEADER = "traceparent"


def instrument(app: App, tracer_provider: TracerProvider | None = None) -> None:
    """Give each enqueue a span, and each attempt a trace of its own that links to it. Call it once.

    A link and not a parent, because a job may run days later, and a chain of jobs would be one endless trace.
    """
    tracer = get_tracer("motir", tracer_provider=tracer_provider)
    propagator = TraceContextTextMapPropagator()

    def mark_enqueue() -> str | None:
        carrier: dict[str, str] = {}
        attributes = {"messaging.system": "motir"}
        with tracer.start_as_current_span("enqueue", kind=SpanKind.PRODUCER, attributes=attributes):
            propagator.inject(carrier)
        return carrier.get(_HEADER)

    def span_of(run: Run) -> AbstractContextManager[Span]:
        enqueue = get_current_span(propagator.extract({_HEADER: run.trace_context or ""})).get_span_context()
        return tracer.start_as_current_span(
            f"run {run.job_id}",
            context=Context(),
            kind=SpanKind.CONSUMER,
            links=[Link(enqueue)] if enqueue.is_valid else [],
            attributes=_attributes(run),
        )

    app.trace_context = mark_enqueue
    app.around_run(span_of)


def _attributes(run: Run) -> dict[str, str | int]:
    facts: dict[str, str | int | None] = {
        "messaging.system": "motir",
        "messaging.message.id": str(run.id),
        "motir.job_id": run.job_id,
        "motir.attempt": run.attempt,
        "motir.schedule_id": run.schedule_id,
        "motir.tick_id": run.tick_id,
        "motir.event_name": run.event_name,
        "motir.workspace_id": run.workspace_id,
    }
    return {name: value for name, value in facts.items() if value is not None}

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import NoOpTracerProvider, StatusCode

from motir.monitoring.tracing import instrument
from tests.support.apps import rows
from tests.support.waiting import eventually


@pytest.fixture
def traced(app):
    """A tracer, and a function that gives the ended spans of a name."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrument(app, provider)
    return provider.get_tracer("test"), lambda name: [
        span for span in exporter.get_finished_spans() if span.name == name
    ]


@pytest.mark.parametrize("is_async", [False, True])
def test_each_attempt_links_to_the_enqueue_and_holds_the_handlers_spans(app, traced, is_async):
    tracer, spans = traced

    def fail():
        with tracer.start_as_current_span("inner"):
            raise ValueError("no")

    async def fail_async():
        fail()

    job = app.job("mail", max_attempts=2, backoff=0)(fail_async if is_async else fail)
    with tracer.start_as_current_span("request") as request:
        job.enqueue()
    with app.worker(poll_interval=0.05):
        eventually(lambda: rows(app, state="dead"))

    [enqueue], runs = spans("enqueue"), spans("run mail")
    assert enqueue.parent == request.get_span_context()
    assert [run.attributes["motir.attempt"] for run in runs] == [1, 2]
    for run, inner in zip(runs, spans("inner"), strict=True):
        assert [link.context.span_id for link in run.links] == [enqueue.context.span_id]
        assert run.status.status_code is StatusCode.ERROR
        assert (run.parent, inner.parent) == (None, run.context)


def test_a_fire_has_its_tick_and_no_link(app, traced):
    app.job("tick", cron="* * * * *", catch_up="skip")(lambda: None)
    with app.worker():
        run = eventually(lambda: traced[1]("run tick"))[0]
    assert not run.links
    assert run.attributes["motir.tick_id"].startswith("cron:tick:")


def test_without_an_sdk_nothing_is_stored(app):
    instrument(app, NoOpTracerProvider())
    app.job("x")(lambda: None).enqueue()
    assert rows(app)[0].trace_context is None

import asyncio
import math
import threading
import time

import pytest

import motir
from motir.domain.errors import AppLoadError, InvalidArgument, SchemaOutOfDate
from tests.support.waiting import eventually
from tests.worker.observing import ended, first_run, story


def test_it_runs_sync_and_async_handlers_and_leaves_no_thread(app):
    async def awaited(n: int):
        await asyncio.sleep(0)
        return [n, motir.current_run().id]

    before = set(threading.enumerate())
    declared = [app.job("sync")(lambda n: [n, motir.current_run().id]), app.job("async")(awaited)]
    worker, seen = app.worker(), []
    worker.observers += [lambda batch: 1 / 0, lambda batch: seen.extend(claim.id for claim, _, _ in batch)]
    with worker:
        queued = [declared[n % 2].enqueue(n) for n in range(6)]
        assert [app.jobs.wait(job, 20).result for job in queued] == [[n, j.id] for n, j in enumerate(queued)]
        assert worker.seconds_since_progress() < math.inf
    assert sorted(seen) == [job.id for job in queued]
    assert worker.seconds_since_progress() == math.inf
    eventually(lambda: set(threading.enumerate()) <= before)


def test_it_works_as_an_async_context_and_can_start_again(app):
    job, worker = app.job("a")(lambda: "done"), app.worker()

    async def serve():
        async with worker:
            with pytest.raises(motir.MotirError, match="already running"):
                worker.start()
            return (await app.jobs.wait_async(await job.enqueue_async(), 20)).result

    assert [asyncio.run(serve()), asyncio.run(serve())] == ["done", "done"]


def test_it_refuses_a_sync_timeout_unless_that_queue_is_left_out(app):
    app.job("slow", timeout=1, queue="slow")(lambda: None)
    other = app.job("other")(lambda: None)
    with pytest.raises(InvalidArgument, match="'slow' is sync and has a timeout"):
        app.worker().start()
    with app.worker(queues=["default"]):
        assert ended(app, other.enqueue())[0] == "succeeded"


def test_it_refuses_a_missing_schema_and_an_app_without_jobs(database_url):
    app = motir.App(database_url, require_schedules=False)
    with pytest.raises(motir.EmptyRegistryError):
        app.worker().start()
    app.job("a")(lambda: None)
    with pytest.raises(SchemaOutOfDate, match="motir migrate"):
        app.worker().start()
    app.close()


def test_cancel_asks_sync_code_to_stop_and_cancels_async_code(app):
    started = threading.Semaphore(0)

    @app.job("polite")
    def polite():
        started.release()
        while not motir.current_run().stop_requested:
            time.sleep(0.01)

    @app.job("sleeper")
    async def sleeper():
        started.release()
        await asyncio.sleep(300)

    with app.worker():
        for handler in (polite, sleeper):
            job = handler.enqueue()
            assert started.acquire(timeout=20)
            app.jobs.cancel(job)
            assert ended(app, job) == ("cancelled", 1, ["cancelled"])


def test_stop_releases_sync_code_that_will_not_stop(app):
    started, release = threading.Event(), threading.Event()
    job = app.job("a")(lambda: (started.set(), release.wait(60))).enqueue()
    with app.worker(drain_timeout=0):
        assert started.wait(20)
    release.set()
    assert story(app.jobs.get(job)) == ("pending", 0, ["interrupted"])


def test_hooks_surround_the_worker_and_each_run_and_cannot_hide_a_failure(app):
    events = []
    app.on_startup(lambda: events.append("up"))
    app.on_shutdown(lambda: events.append("down"))
    app.on_shutdown(lambda: 1 / 0)

    @app.around_run
    def track(run):
        events.append(run.job_id)
        try:
            yield
        except KeyError as error:
            events.append(repr(error))

    job = app.job("a")(lambda: {}["k"]).enqueue()
    with app.worker():
        assert first_run(app, job).status == "failed"
    assert events == ["up", "a", "KeyError('k')", "down"]


def test_an_async_start_up_hook_shares_the_handlers_event_loop(app):
    loops = []

    async def note_loop():
        loops.append(asyncio.get_running_loop())

    app.on_startup(note_loop)
    job = app.job("a")(note_loop).enqueue()
    with app.worker():
        app.jobs.wait(job, 20)
    assert loops[0] is loops[1]


def test_start_raises_when_a_start_up_hook_fails(app):
    @app.on_startup
    def refuse():
        raise SystemExit("no settings")

    app.job("a")(lambda: None)
    with pytest.raises(AppLoadError, match="A start-up hook failed: SystemExit: no settings"):
        app.worker().start()


@pytest.mark.parametrize(
    "options",
    [{"concurrency": 0}, {"queues": []}, {"lease": 0}, {"max_memory_mb": 100}, {"processes": 2}],
    ids=str,
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InvalidArgument, match=next(iter(options))):
        motir.App().worker(**options)

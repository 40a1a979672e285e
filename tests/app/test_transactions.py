"""Every write follows the caller's transaction, on every driver."""

import asyncio
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from sqlalchemy import NullPool, create_engine, make_url, text
from sqlalchemy.ext.asyncio import AsyncSession, async_scoped_session, async_sessionmaker, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

import motir
from motir.testing import JobQueueFactory
from tests.support.apps import at, rows
from tests.support.databases import execute
from tests.worker.observing import wait_for_all

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
AWKWARD = "100% :name $1 ' \" \\ {} \N{SNOWMAN}"
SYNC = {
    "Session": Session,
    "scoped_session": lambda engine: scoped_session(sessionmaker(engine)),
    "Connection": lambda engine: engine.connect(),
}
ASYNC = {
    "AsyncSession": AsyncSession,
    "async_scoped_session": lambda e: async_scoped_session(async_sessionmaker(e), asyncio.current_task),
    "AsyncConnection": lambda engine: engine.connect(),
}


def on(driver, url):
    return make_url(url).set(drivername=f"postgresql+{driver}")


@pytest.fixture
def app(make_app):
    return make_app(schema="Tenant-B")


@pytest.fixture
def job(app):
    @app.job("note", on="noted", concurrency=5, limit_key="text")
    def note(text: str, at: datetime = NOON):
        return text

    return note


def writes(app, job, session):
    """Each call that takes a session, as (object, method, arguments)."""
    here, dead = job.using(session=session), JobQueueFactory(app=app, state="dead").id
    debounced, keyed = here.using(key="d", debounce=5), here.using(key=AWKWARD, run_at=NOON)
    for enqueueable in (here, keyed, keyed, debounced, debounced):
        yield enqueueable, "enqueue", {"text": AWKWARD, "at": NOON}
    yield here, "enqueue_many", {"batch": [{"text": AWKWARD}] * 2}
    schedule = {"job": job, "cron": "0 7 * * *", "catch_up": "all", "kwargs": {"text": AWKWARD}}
    for owner, method, arguments in [
        (app, "emit", {"name": "noted", "data": {"text": AWKWARD}}),
        (app.schedules, "put", {"id": "a", **schedule}),
        (app.schedules, "put", {"id": "a", **schedule, "cron": "0 8 * * *", "jitter": 5}),
        (app.schedules, "put_many", {"schedules": [{"id": id, **schedule} for id in "bc"]}),
        (app.schedules, "pause", {"id": "a"}),
        (app.schedules, "resume", {"id": "a"}),
        (app.schedules, "run_now", {"id": "a"}),
        (app.schedules, "backfill", {"id": "a", "start": at("2020-01-01"), "end": at("2020-01-03")}),
        (app.schedules, "delete", {"id": "c"}),
        (app.schedules, "get", {"id": "a"}),
        (app.schedules, "list", {}),
        (app.jobs, "retry", {"id": dead}),
        (app.jobs, "cancel", {"id": dead}),
        (app.jobs, "get", {"id": dead}),
        (app.jobs, "list", {"since": NOON}),
        (app.jobs, "purge", {"id": dead}),
        (app.queues, "resume", {"name": "q"}),
        (app.queues, "pause", {"name": "q"}),
    ]:
        yield owner, method, {**arguments, "session": session}


def stored(app):
    texts = [row.payload["text"] for row in rows(app, job_id="note")]
    dead = len(rows(app, job_id="test.job", state="dead"))
    return texts, [schedule.id for schedule in app.schedules.list()], app.queues.paused(), dead


UNTOUCHED = ([], [], [], 1)
COMMITTED = ([AWKWARD] * 9, ["a", "b"], ["q"], 1)


@pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])
@pytest.mark.parametrize("kind", SYNC)
def test_sync_writes_roll_back_and_commit_with_the_caller(app, job, database_url, driver, kind):
    session = SYNC[kind](create_engine(on(driver, database_url), poolclass=NullPool))
    for end, expected in ((session.rollback, UNTOUCHED), (session.commit, COMMITTED)):
        for owner, method, arguments in writes(app, job, session):
            getattr(owner, method)(**arguments)
        assert stored(app)[:3] == UNTOUCHED[:3]
        end()
        assert stored(app) == expected
    session.close()


@pytest.mark.parametrize("driver", ["asyncpg", "psycopg"])
@pytest.mark.parametrize("kind", ASYNC)
def test_async_writes_roll_back_and_commit_with_the_caller(app, job, database_url, driver, kind):
    async def main():
        session = ASYNC[kind](create_async_engine(on(driver, database_url), poolclass=NullPool))
        if kind == "AsyncConnection":
            await session.start()
        for end, expected in ((session.rollback, UNTOUCHED), (session.commit, COMMITTED)):
            for owner, method, arguments in writes(app, job, session):
                await getattr(owner, f"{method}_async")(**arguments)
            assert stored(app)[:3] == UNTOUCHED[:3]
            await end()
            assert stored(app) == expected
        [found] = await app.jobs.list_async(limit=1, job_id="note", session=session)
        assert found.payload == {"text": AWKWARD}
        await session.close()

    asyncio.run(main())


@pytest.mark.parametrize("kind", [*ASYNC, "sessionmaker"])
def test_a_session_of_the_wrong_kind_is_refused_with_the_fix(job, database_url, kind):
    engine = create_async_engine(on("asyncpg", database_url))
    session, fix = (ASYNC[kind](engine), "_async") if kind in ASYNC else (sessionmaker(), "Session or Conn")
    with pytest.raises(motir.InvalidArgument, match=fix):
        job.using(session=session).enqueue("a")


def test_a_refusal_or_a_taken_key_leaves_the_transaction_usable(app, job):
    with app.session() as session, session.begin():
        keyed = job.using(session=session, key="k")
        with pytest.raises(motir.InvalidPayload):
            keyed.enqueue(1)
        first = keyed.enqueue("a")
        assert keyed.enqueue("b") == motir.AlreadyQueued(first.id)
        with session.begin_nested() as savepoint:
            job.using(session=session).enqueue("undone")
            savepoint.rollback()
    assert stored(app)[0] == ["a"]


@pytest.mark.parametrize("driver", [None, "asyncpg", "psycopg"])
def test_the_loop_runs_while_an_async_call_waits_for_the_database(app, job, database_url, driver):
    """The holder's commit comes from the same loop, so a call that blocked it would never return."""
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    async def main(holder):
        first = job.using(session=holder, key="k").enqueue("a")
        session = driver and AsyncSession(create_async_engine(on(driver, database_url), poolclass=NullPool))
        second = asyncio.create_task(job.using(session=session, key="k").enqueue_async("b"))
        while not (execute(database_url, waiting) or second.done()):
            await asyncio.sleep(0.01)
        holder.commit()
        assert await second == motir.AlreadyQueued(first.id)
        if session:
            await session.close()

    with app.session() as holder:
        asyncio.run(main(holder))


@pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])
def test_a_worker_runs_on_the_applications_engine_and_leaves_it_as_it_was(make_app, database_url, driver):
    engine = create_engine(on(driver, database_url))
    app = make_app(engine)
    app.job("tick", cron="* * * * * *", catch_up="latest", overlap="queue")(lambda: None)

    @app.job("flaky", backoff=0, rate=(100, 1))
    def flaky(text: str):
        if motir.current_run().attempt == 1:
            raise ValueError(text)
        return text

    with app.worker():
        done = app.jobs.wait(flaky.enqueue(AWKWARD), 20)
        assert app.jobs.wait(app.schedules.run_now("tick"), 20).state == "succeeded"
    assert (done.result, AWKWARD in done.runs[0].error) == (AWKWARD, True)
    with ExitStack() as stack:
        for connection in [stack.enter_context(engine.connect()) for _ in range(engine.pool.checkedin())]:
            assert connection.scalar(text("SELECT count(*) FROM pg_listening_channels()")) == 0
            flaky.using(session=connection).enqueue("never committed")
    assert len(rows(app, job_id="flaky")) == 1
    engine.dispose()


@pytest.mark.parametrize("notify", [True, False])
def test_of_transactions_that_begin_together_few_notify(make_app, database_url, notify):
    job = make_app(notify=notify).job("job")(lambda: None)
    engine = create_engine(on("psycopg2", database_url), poolclass=NullPool)
    with ExitStack() as stack:
        listener, *connections = [stack.enter_context(engine.connect()) for _ in range(33)]
        listener.execution_options(isolation_level="AUTOCOMMIT").execute(text("LISTEN motir"))
        began = time.monotonic()
        for connection in connections:
            connection.exec_driver_sql("SELECT 1")
        spans = int((time.monotonic() - began) / 0.05) + 2
        for connection in connections:
            job.using(session=connection).enqueue()
        for connection in connections:
            connection.commit()
        connections[0].execute(text("NOTIFY motir, 'last'"))
        connections[0].commit()
        heard = listener.connection.driver_connection.notifies
        while not heard or heard[-1].payload != "last":
            listener.execute(text("SELECT 1"))
        assert 1 <= len(heard) - 1 <= spans if notify else len(heard) == 1


def test_the_callers_session_is_all_that_an_app_needs(app, database_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bare = motir.App(routing=motir.route_all, schema=app.schema)
    job = bare.job("note", on="noted")(lambda text: None)
    with app.session() as session, session.begin():
        queued = job.using(session=session).enqueue("a")
        bare.emit("noted", {"text": "b"}, session=session)
        bare.schedules.put("s", job=job, cron="@daily", catch_up="all", kwargs={"text": "c"}, session=session)
        bare.queues.pause("q", session=session)
        assert bare.jobs.get(queued, session=session).state == "pending"
    assert stored(app) == (["a", "b"], ["s"], ["q"], 0)
    with pytest.raises(motir.DatabaseNotConfigured):
        job.enqueue("a")


def test_missing_tables_are_reported_for_the_sessions_database(app, database_url):
    job = motir.App(schema="absent").job("note")(lambda: None)
    with (
        app.session() as session,
        pytest.raises(motir.SchemaOutOfDate, match=make_url(database_url).database),
    ):
        job.using(session=session).enqueue()


def test_batches_are_checked_off_the_event_loop(app, job, database_url):
    threads = []

    def watched(item):
        threads.append(threading.current_thread())
        yield item

    async def main():
        engine = create_async_engine(on("asyncpg", database_url), poolclass=NullPool)
        schedule = {"id": "a", "job": job, "cron": "@daily", "catch_up": "all", "kwargs": {"text": "a"}}
        async with AsyncSession(engine) as session, session.begin():
            await app.schedules.put_many_async(watched(schedule), session=session)
            await job.using(session=session).enqueue_many_async(watched({"text": "a"}))

    asyncio.run(main())
    assert stored(app)[:2] == (["a"], ["a"])
    assert len(threads) == 2
    assert threading.current_thread() not in threads


def test_a_process_notifies_once_in_20_ms_and_a_worker_finds_the_rest(app, database_url, monkeypatch):
    job, now = app.job("job")(lambda: None), SimpleNamespace(ms=0)
    monkeypatch.setattr("motir.services.enqueuer.time", SimpleNamespace(monotonic=lambda: now.ms / 1000))
    engine = create_engine(on("psycopg2", database_url), poolclass=NullPool)
    with engine.connect() as connection, engine.connect() as listener:
        listener.execution_options(isolation_level="AUTOCOMMIT").execute(text(f'LISTEN "{app.schema}"'))
        heard = listener.connection.driver_connection.notifies

        def notifies_at(ms):
            """Whether the commit notified."""
            now.ms = ms
            heard.clear()
            with connection.begin():
                job.using(session=connection).enqueue()
            with connection.begin():
                connection.execute(text(f"""NOTIFY "{app.schema}", 'last'"""))
            while not any(one.payload == "last" for one in heard):
                listener.execute(text("SELECT 1"))
            return heard[0].payload != "last"

        assert [ms for ms in range(0, 70, 7) if notifies_at(ms)] == [0, 21, 42, 63]
        with app.worker():
            wait_for_all(app)
            for _ in range(3):
                with connection.begin():  # the process's clock stands still, so none of these notifies
                    queued = job.using(session=connection).enqueue()
                assert app.jobs.wait(queued, 20).state == "succeeded"

"""On real time, with every fire run exactly once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import motir
from tests.support.apps import rows
from tests.support.databases import execute
from tests.support.scheduling import declare
from tests.support.waiting import eventually

EVERY_SECOND = "* * * * * *"


def assert_each_second_ran_once(app):
    ran = sorted(run.scheduled_for for run in rows(app, motir.JobRun, status="succeeded"))
    assert {later - earlier for earlier, later in pairwise(ran)} == {timedelta(seconds=1)}


def test_eight_workers_that_start_together_on_one_host_run_each_fire_once(make_app):
    apps = [make_app() for _ in range(8)]
    for app in apps:
        declare(app, EVERY_SECOND)
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        list(pool.map(stack.enter_context, [app.worker() for app in apps]))
        eventually(lambda: len(rows(app, motir.JobRun)) >= 3)
    assert_each_second_ran_once(app)


def test_two_worker_processes_launch_a_schedule_that_is_put_while_they_run(
    app, spawn, write_module, database_url
):
    write_module(
        """
        import motir

        app = motir.App(routing=motir.route_all, require_schedules=False)

        @app.job("digest")
        def digest(tenant: int):
            return motir.current_run().tick_id
        """
    )
    workers = [spawn("worker", "jobs:app", "--processes", 1) for _ in range(2)]
    declared = "SELECT pid FROM motir.worker_lease, motir.known_job"
    eventually(lambda: len(execute(database_url, declared)) == 2, 60)

    app.schedules.put("t", job="digest", cron=EVERY_SECOND, catch_up="all", kwargs={"tenant": 1})
    eventually(lambda: len(rows(app, motir.JobRun)) >= 3, 60)
    for worker in workers:
        worker.terminate()

    assert [worker.wait(30) for worker in workers] == [0, 0]
    assert_each_second_ran_once(app)
    assert all(run.result == motir.Tick("t", run.scheduled_for).tick_id for run in rows(app, motir.JobRun))


def test_two_emitters_launch_each_tick_once(make_app, clock):
    app = make_app(clock=clock)
    job = app.job("launch")(lambda: motir.current_run().tick_id)
    emitters = [
        motir.CronEmitter(lambda: [("d", EVERY_SECOND)], job.enqueue_tick, clock=clock) for _ in range(2)
    ]
    offered = []
    with app.worker():
        for _ in range(4):
            offered += [tick.tick_id for emitter in emitters for tick in emitter.poll()]
            clock.advance(1)
        eventually(lambda: len(rows(app, motir.JobRun)) >= 3)

    assert (len(offered), len(rows(app))) == (6, 3)
    assert sorted(run.result for run in rows(app, motir.JobRun)) == offered[::2]
    assert_each_second_ran_once(app)


def test_a_worker_whose_clock_is_ahead_follows_the_database(make_app, database_url):
    # The server's time functions are shadowed, which leaves this machine ten minutes ahead of it.
    execute(database_url, "CREATE SCHEMA slow")
    for name in ("now", "clock_timestamp", "statement_timestamp", "transaction_timestamp"):
        body = f"SELECT pg_catalog.{name}() - interval '10 min'"
        execute(database_url, f"CREATE FUNCTION slow.{name}() RETURNS timestamptz LANGUAGE sql AS $${body}$$")
    database = execute(database_url, "SELECT current_database()")[0][0]
    execute(database_url, f"ALTER DATABASE {database} SET search_path = slow, pg_catalog")
    app = make_app()
    declare(app, EVERY_SECOND)

    with app.worker():
        eventually(lambda: len(rows(app, motir.JobRun)) >= 2)

    assert max(row.scheduled_for for row in rows(app)) <= datetime.now(UTC) - timedelta(minutes=10)
    assert all(run.started_at >= run.scheduled_for for run in rows(app, motir.JobRun))
    assert_each_second_ran_once(app)

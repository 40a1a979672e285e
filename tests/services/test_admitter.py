import pytest
from sqlalchemy import event

import motir
from motir.services.admitter import Admitter
from tests.support.apps import rows
from tests.support.databases import execute

BACKLOGS = """
    ALTER TABLE motir.job_queue SET (autovacuum_enabled = false);
    INSERT INTO motir.job_queue (job_id, limit_key, stage)
        SELECT 'limited', n %% %(groups)s, 'limit' FROM generate_series(1, 100000) n;
    INSERT INTO motir.job_queue (job_id, schedule_id, scheduled_for, serial, stage)
        SELECT 'serial', n %% %(groups)s, now() - n * interval '1 s', true, 'turn'
        FROM generate_series(1, 100000) n
"""
STALE_STATISTICS = """
    INSERT INTO motir.job_queue (job_id, schedule_id, state, stage)
        SELECT 'old', 'old' || n, 'succeeded', 'ready' FROM generate_series(1, 50000) n;
    ANALYZE motir.job_queue
"""


def test_a_rate_holds_for_each_key_and_a_paused_queue_waits(kit):
    job = kit.app.job("sync", rate=(2, 60), limit_key="tenant")(lambda tenant: tenant)
    job.enqueue_many([{"tenant": tenant} for tenant in "aaab"])
    kit.app.queues.pause("default")
    assert kit.run_due() == []
    kit.app.queues.resume("default")
    assert [ran.result for ran in kit.advance(59)] == ["a", "a", "b"]
    assert [ran.result for ran in kit.advance(1)] == ["a"]


def test_a_rate_that_frees_up_is_noticed_on_any_page_of_keys(kit, monkeypatch):
    monkeypatch.setattr("motir.services.admitter.PAGE", 1)
    job = kit.app.job("sync", rate=(1, 60), limit_key="tenant")(lambda tenant: None)
    job.enqueue_many([{"tenant": "a"}] * 3)
    kit.advance(600)
    first, *later = [run.started_at for run in kit.runs(job)]
    assert [(start - first).total_seconds() for start in later] == [60, 120]


def most_rows_read(plan):
    """By any one scan of a table."""
    read = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    return max([read * ("Relation Name" in plan), *map(most_rows_read, plan.get("Plans", []))])


@pytest.mark.slow
@pytest.mark.parametrize(("groups", "stale"), [(3, False), (3, True), (20_000, False)])
def test_no_poll_or_admission_reads_through_a_backlog(app, database_url, groups, stale):
    app.job("limited", concurrency=2, rate=(5, 60), limit_key="tenant")(lambda tenant: None)
    if stale:
        execute(database_url, STALE_STATISTICS)
    execute(database_url, BACKLOGS, {"groups": groups})
    admitter = Admitter(app.registry, app.clock)

    def explain(connection, cursor, statement, parameters, *_):
        cursor.execute("SAVEPOINT probe")
        cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters)
        read = most_rows_read(cursor.fetchone()[0][0]["Plan"])
        cursor.execute("ROLLBACK TO probe")
        assert read <= 5000, statement[:200]

    for statistics in ("SELECT 'as they are'", "ANALYZE motir.job_queue"):
        execute(database_url, statistics)
        with app.repositories() as repository:
            event.listen(repository.connection(), "before_cursor_execute", explain)
            assert admitter.limits(repository)[0] > 0
            assert admitter.turns(repository)[0] > 0
            assert repository.surveying.survey(0, None).awaits_limit
        execute(database_url, "UPDATE motir.job_queue SET state = 'succeeded' WHERE stage = 'ready'")


@pytest.mark.slow
def test_a_limited_backlog_holds_up_neither_other_keys_nor_other_jobs(app):
    limited = app.job("limited", rate=(1, 3600), limit_key="tenant")(lambda tenant: None)
    free = app.job("free")(lambda: None)
    limited.enqueue_many([{"tenant": "a"}] * 100_000)
    with app.worker():
        for queued in (free.enqueue(), limited.enqueue("b")):
            assert app.jobs.wait(queued, 20).state == "succeeded"
    assert len(rows(app, motir.JobRun)) == 3

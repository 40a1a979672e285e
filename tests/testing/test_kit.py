import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import motir
from motir.testing import JobQueueFactory, Kit


@pytest.mark.parametrize("catch_up", ["all", "latest", "skip"])
def test_three_days_run_a_daily_job_three_times_each_at_its_own_instant(kit, catch_up):
    @kit.app.job("daily", cron="0 0 * * *", catch_up=catch_up)
    def daily():
        assert motir.current_run().scheduled_for == kit.clock.now()

    end = kit.clock.now() + timedelta(days=3)
    kit.advance(days=3)
    assert [run.started_at.astimezone(UTC).day for run in kit.runs(daily)] == [8, 9, 10]
    assert kit.clock.now() == end
    assert kit.app.health().ok


@pytest.mark.parametrize(("catch_up", "days"), [("all", [7, 8, 9]), ("latest", [9]), ("skip", [])])
def test_an_outage_shows_the_catch_up_policy(kit, catch_up, days):
    kit.app.job("daily", cron="0 7 * * *", catch_up=catch_up)(lambda: motir.current_run().scheduled_for.day)
    kit.outage(days=3)
    assert [job.result for job in kit.run_due()] == days


def test_run_due_follows_priority_and_chains_but_leaves_the_future(kit):
    @kit.app.job("count")
    def count(n: int):
        if n == 2:
            count.enqueue(3)
        return n

    count.enqueue(2)
    count.using(priority=1).enqueue(1)
    count.using(delay=60).enqueue(4)
    assert [job.result for job in kit.run_due()] == [1, 2, 3]
    assert kit.advance(59) == []
    assert [job.result for job in kit.advance(1)] == [4]


def test_a_handlers_own_error_reaches_the_test_after_it_is_recorded(kit):
    job = kit.app.job("divide", backoff=lambda attempt: 10)(lambda: 1 / 0)
    start = kit.clock.now()
    job.enqueue()
    with pytest.raises(ZeroDivisionError, match="In job 'divide' #1, attempt 1"):
        kit.run_due()
    [dead] = kit.advance(hours=1, raise_errors=False)
    assert dead.state == "dead"
    assert [(run.started_at - start).total_seconds() for run in dead.runs] == [0, 10, 20]


def test_a_requested_retry_is_no_error(kit):
    @kit.app.job("patient")
    def patient():
        if motir.current_run().attempt == 1:
            raise motir.Retry(after=30)

    patient.enqueue()
    assert [run.status for run in kit.advance(30)[0].runs] == ["failed", "succeeded"]


def test_a_stored_payload_that_does_not_fit_is_raised_and_dies_after_an_hour(kit):
    kit.app.job("changed")(lambda new: None)
    row = JobQueueFactory(app=kit.app, job_id="changed", payload={"old": 1})
    with pytest.raises(motir.InvalidPayload, match="stored payload does not fit"):
        kit.run_due()
    assert kit.app.jobs.get(row.id).attempts == 0
    kit.outage(hours=1)
    kit.run_due(raise_errors=False)
    dead = kit.app.jobs.get(row.id)
    assert (dead.state, "no parameter 'old'" in dead.error) == ("dead", True)


def test_an_app_that_routes_nothing_says_so(kit):
    kit.app.routing = None
    kit.app.job("daily", cron="0 7 * * *", catch_up="all")(lambda: None)
    with pytest.raises(motir.RoutingNotConfigured):
        kit.advance(days=1)


def test_async_handlers_run_from_sync_and_async_tests(kit):
    loops = []

    @kit.app.job("async")
    async def handler():
        loops.append(asyncio.get_running_loop())
        return motir.current_run().id

    async def async_test():
        await handler.enqueue_async()
        assert [job.result for job in await kit.run_due_async()] == [2]
        assert loops[-1] is asyncio.get_running_loop()
        await handler.enqueue_async()
        assert [job.result for job in kit.run_due()] == [3]

    handler.enqueue()
    assert [job.result for job in kit.run_due()] == [1]
    asyncio.run(async_test())
    with pytest.raises(motir.MotirError, match="only inside a job"):
        motir.current_run()


def test_hooks_surround_the_runs(kit):
    seen = []
    kit.app.on_shutdown(lambda: seen.append("down"))

    @kit.app.on_startup
    async def up():
        seen.append("up")

    @kit.app.around_run
    def around(run):
        seen.append(run.id)
        yield

    kit.app.job("job")(lambda: None).enqueue_many([{}, {}])
    kit.run_due()
    kit.run_due()
    assert seen == ["up", 1, 2, "down"]


def test_assertions_compare_typed_arguments_and_show_the_queue(kit):
    @kit.app.job("mail")
    def mail(to: str, at: datetime): ...

    with pytest.raises(AssertionError, match="Nothing is pending"):
        kit.assert_enqueued(mail)
    now = kit.clock.now()
    queued = mail.enqueue("a@example.com", now)
    assert kit.assert_enqueued("mail", at=now).id == queued.id
    kit.assert_not_enqueued(mail, to="b@example.com")
    with pytest.raises(AssertionError, match=r"(?s)Expected one .*b@example.*found 0.*a@example"):
        kit.assert_enqueued(mail, to="b@example.com")
    with pytest.raises(AssertionError, match="Expected no pending 'mail'"):
        kit.assert_not_enqueued(mail)
    with pytest.raises(motir.InvalidArgument, match="Did you mean 'to'"):
        kit.assert_not_enqueued(mail, too="a@example.com")
    with pytest.raises(motir.NotFound, match="Did you mean 'mail'"):
        kit.assert_not_enqueued("mial")


def test_a_kit_needs_a_fake_clock():
    with pytest.raises(motir.InvalidArgument, match="FakeClock"):
        Kit(motir.App())

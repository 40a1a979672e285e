"""Waiting for a job, and the limits on what it leaves behind."""

import asyncio
import time

import pytest

import motir


@pytest.fixture(params=["wait", "wait_async"])
def wait(request, kit):
    if request.param == "wait":
        return kit.app.jobs.wait
    return lambda *arguments: asyncio.run(kit.app.jobs.wait_async(*arguments))


@pytest.mark.parametrize("timeout", [0, 0.1])
def test_a_wait_that_times_out_leaves_the_job_to_run(kit, wait, timeout):
    queued, began = kit.app.job("a")(lambda: 7).enqueue(), time.monotonic()
    with pytest.raises(motir.WaitTimeout, match=f"job {queued.id} has not ended after {timeout} s"):
        wait(queued, timeout)
    assert time.monotonic() - began >= timeout
    kit.run_due()
    assert wait(queued, timeout).result == 7


def test_a_wait_outlasts_retries_and_returns_a_job_that_was_given_up(kit, wait):
    job = kit.app.job("a", max_attempts=2, backoff=10)(lambda: 1 / 0)
    failing, cancelled = job.enqueue_many([{}, {}])
    kit.app.jobs.cancel(cancelled)
    kit.run_due(raise_errors=False)
    with pytest.raises(motir.WaitTimeout):
        wait(failing, 0)
    kit.advance(60, raise_errors=False)
    assert [wait(one, 0).state for one in (failing, cancelled)] == ["dead", "cancelled"]


def test_a_wait_for_no_such_job_or_with_a_bad_timeout_is_refused(kit, wait):
    with pytest.raises(motir.NotFound, match="may not have committed"):
        wait(1, 60)
    with pytest.raises(motir.InvalidArgument, match="timeout"):
        wait(1, -1)


def test_a_result_is_stored_up_to_1_mib_and_the_job_succeeds_past_it(kit):
    most = 2**20 - len('""')
    kit.app.job("a")(lambda size: "x" * size).enqueue_many([{"size": most}, {"size": most + 1}])
    fits, too_large = kit.run_due()
    assert (len(fits.result), fits.error) == (most, None)
    assert (too_large.state, too_large.attempts, too_large.result) == ("succeeded", 1, None)
    assert "the limit is 1 MiB" in too_large.error


def test_a_long_error_keeps_both_ends_within_16_kib(kit):
    @kit.app.job("a", max_attempts=1)
    def fail():
        raise ValueError(f"first {'€' * 20_000} last")

    fail.enqueue()
    [job] = kit.run_due(raise_errors=False)
    assert 16_000 < len(job.error.encode()) <= 16 * 1024
    assert job.error.startswith("ValueError: first")
    assert job.error.endswith("last\n")
    assert "cut at 16 KiB" in job.error

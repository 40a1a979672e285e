import subprocess
import sys
import threading

import pytest

import motir
from motir import CronEmitter, Tick
from tests.support.apps import at
from tests.support.waiting import eventually

MINUTELY = "* * * * *"


def tick(id, time):
    return Tick(id, at(f"2027-03-01 {time}"))


def test_each_deployment_is_armed_in_its_zone_and_fires_once(clock):
    fired = []
    deployments = [("berlin", "0 8 * * *", "Europe/Berlin"), ("utc", "0 8 * * *")]
    emitter = CronEmitter(lambda: deployments, fired.append, clock=clock)
    assert (emitter.poll(), emitter.armed()) == ([], [tick("berlin", "07:00"), tick("utc", "08:00")])

    clock.set(at("2027-03-01 07:00:20"))
    assert emitter.poll() + emitter.poll() == fired == [tick("berlin", "07:00")]
    assert emitter.armed()[1] == Tick("berlin", at("2027-03-02 07:00"))


def test_a_rescan_follows_additions_edits_and_removals(clock):
    deployments = {"kept": MINUTELY, "edited": MINUTELY, "removed": MINUTELY}
    emitter = CronEmitter(deployments.items, lambda _: None, clock=clock)
    emitter.poll()
    del deployments["removed"]
    deployments.update(edited="30 * * * *", added="10 * * * *")
    clock.advance(30)

    assert emitter.poll() == [tick("kept", "06:59")]
    assert emitter.armed() == [tick("kept", "07:00"), tick("added", "07:10"), tick("edited", "07:30")]


def test_a_slow_fire_re_arms_in_the_future_and_costs_others_no_armed_tick(clock):
    def fire(tick):
        clock.advance(200 if tick.schedule_id == "slow" else 0)

    emitter = CronEmitter(lambda: [("slow", MINUTELY), ("other", "0 * * * *")], fire, clock=clock)
    emitter.poll()
    clock.advance(30)
    assert emitter.poll() == [tick("slow", "06:59"), tick("other", "07:00")]
    assert emitter.armed() == [tick("slow", "07:03"), tick("other", "08:00")]


def test_a_clock_that_is_set_back_repeats_no_tick(clock):
    emitter = CronEmitter(lambda: [("d", MINUTELY)], lambda _: clock.set(at("2027-03-01 06:00")), clock=clock)
    emitter.poll()
    clock.advance(30)
    assert (emitter.poll(), emitter.armed()) == ([tick("d", "06:59")], [tick("d", "07:00")])


def test_errors_go_to_on_error_and_stop_nothing_else(clock):
    errors, listings = [], [[("invalid", "61 * * * *"), ("raises", MINUTELY), ("fine", MINUTELY)]] * 2

    def fire(tick):
        if tick.schedule_id == "raises":
            raise RuntimeError

    def on_error(error):
        errors.append(error)
        raise ValueError

    emitter = CronEmitter(listings.pop, fire, on_error, clock)
    emitter.poll()
    for time in ("06:59", "07:00"):
        clock.set(at(f"2027-03-01 {time}"))
        assert emitter.poll() == [tick("fine", time)]
    assert [type(error) for error in errors] == [motir.InvalidCron, RuntimeError, IndexError, RuntimeError]
    assert errors[1].__notes__ == ["Raised for deployment 'raises'."]


def test_it_fires_on_its_own_thread_until_it_is_stopped_and_can_start_again():
    fired = []
    emitter = CronEmitter(lambda: [("d", "* * * * * *")], fired.append)
    for _ in range(2):
        fired.clear()
        emitter.start()
        eventually(lambda: fired)
        emitter.stop()
        assert (emitter.poll(), emitter.armed()) == ([], [])
    eventually(lambda: "motir-emitter" not in [thread.name for thread in threading.enumerate()])


def test_a_fire_may_stop_the_emitter(clock):
    emitter = CronEmitter(lambda: [("a", MINUTELY), ("b", MINUTELY)], lambda _: emitter.stop(), clock=clock)
    emitter.poll()
    clock.advance(30)
    assert (emitter.poll(), emitter.armed()) == ([tick("a", "06:59")], [])


@pytest.mark.parametrize("name", ["list_deployments", "fire", "on_error"])
def test_a_callback_that_would_never_run_is_refused(name):
    async def never_awaited(*_): ...

    for callback in (never_awaited, []):
        with pytest.raises(motir.InvalidArgument, match=name):
            CronEmitter(**{"list_deployments": list, "fire": print, name: callback})


def test_it_imports_no_database_code():
    code = (
        "import motir, sys; motir.CronEmitter; sys.exit(bool({'sqlalchemy', 'psycopg2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path

import pytest

from motir.domain.cron import Cron
from motir.domain.errors import InvalidArgument, InvalidCron

CASES = json.loads((Path(__file__).parents[1] / "data" / "cron-cases.json").read_text())
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("case", CASES["valid"], ids=lambda case: case["why"])
def test_known_fires_in_both_directions(case):
    cron = Cron(case["cron"], case["timezone"])
    after = datetime.fromisoformat(case["after"])
    fires = [datetime.fromisoformat(fire) for fire in case["fires"]]

    assert list(islice(cron.fires_after(after), 4)) == fires
    assert cron.between(after, fires[-1]) == fires
    assert [cron.next_after(t) for t in [after, *fires[:-1]]] == fires
    assert [cron.previous_at_or_before(fire) for fire in fires] == fires
    for earlier, later in pairwise(fires):
        assert cron.previous_at_or_before(later - timedelta(microseconds=1)) == earlier


@pytest.mark.parametrize("case", CASES["invalid"], ids=lambda case: case["why"])
def test_invalid_expression_is_refused_with_its_value(case):
    with pytest.raises(InvalidCron) as error:
        Cron(case["cron"])
    assert repr(case["cron"]) in str(error.value)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("* * * *", "expected 5 fields, found 4"),
        ("60 * * * *", "minute field '60' is out of range or malformed. Use 0-59"),
        ("60 * * * * *", "second field '60'"),
        ("*/0 * * * *", "step of zero"),
        ("1,,2 * * * *", "extra comma"),
        ("0 22-2 * * *", "Write '22-23,0-2'"),
        ("0 0 * * fri-mon", "Write '5-7,1'"),
        ("0 0 * * mon-sun", "Write '1-7'"),
        ("0 0 * * monday-friday", "Write 'MON-FRI'"),
        ("0 0 ? * MON", "Write '*'"),
        ("H * * * *", "Jenkins"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 */20 * 1L", "never fires"),
        ("@reboot", "not a time"),
        ("@dayly", "Did you mean '@daily'?"),
        ("0," * 128 + "0 * * * *", "limit of 255"),
        (None, "not None"),
        (["0 * * * *"], "is a string"),
    ],
)
def test_refusal_gives_cause_and_fix(expression, advice):
    with pytest.raises(InvalidCron) as error:
        Cron(expression)
    assert advice in str(error.value)


def test_expression_that_matches_only_skipped_times_is_refused():
    assert Cron("*/30 2 * 3 0#2").next_after(NEW_YEAR) == datetime(2027, 3, 14, 2, tzinfo=UTC)
    with pytest.raises(InvalidCron, match="never fires in 'America/New_York'"):
        Cron("*/30 2 * 3 0#2", "America/New_York")


@pytest.mark.parametrize("value", [NEW_YEAR.replace(tzinfo=None), date(2027, 1, 1), "2027-01-01", None])
def test_only_aware_datetimes_are_taken(value):
    cron = Cron("@daily")
    for call in (
        cron.next_after,
        cron.previous_at_or_before,
        cron.fires_after,
        lambda t: cron.between(t, NEW_YEAR),
        lambda t: cron.between(NEW_YEAR, t),
    ):
        with pytest.raises(InvalidArgument, match="with a time zone"):
            call(value)


def test_the_ends_of_the_calendar_are_refused():
    cron = Cron("@yearly", "Asia/Tokyo")
    with pytest.raises(InvalidArgument, match="years 1 to 9999"):
        cron.next_after(datetime.max.replace(tzinfo=UTC))
    with pytest.raises(InvalidArgument, match="years 1 to 9999"):
        cron.previous_at_or_before(datetime.min.replace(tzinfo=UTC))


def test_local_times_in_a_repeated_hour_are_told_apart():
    cron = Cron("*/30 * * * *", "America/New_York")
    first = datetime(2027, 11, 7, 1, 10, tzinfo=cron.zone)
    fires = [cron.next_after(first), cron.next_after(first.replace(fold=1))]
    assert [fire.isoformat() for fire in fires] == ["2027-11-07T05:30:00+00:00", "2027-11-07T06:30:00+00:00"]


def test_a_backward_window_is_empty():
    assert Cron("* * * * *").between(NEW_YEAR, NEW_YEAR - timedelta(days=1)) == []


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("@daily", "At 00:00 every day"),
        ("0 9 * * MON-FRI", "At 09:00 on Monday through Friday"),
        ("0 0 13 * 5", "At 00:00 on the 13th day of month or on Friday"),
        ("0 0 1-31 * 1", "At 00:00 every day"),
        ("0 0 13 * 0-6", "At 00:00 every day"),
        ("0 0 13 * 1-7", "At 00:00 every day"),
        ("0 0 */2 * 1", "At 00:00 on every second day of month if it's on Monday"),
        ("*/10 * * * * *", "Every 10th second of every minute"),
    ],
)
def test_explanation_follows_the_day_rules(expression, text):
    assert Cron(expression).explain() == text


def test_cron_is_a_value():
    cron = Cron("0  9 * * *", "Europe/Berlin")
    assert (cron.expression, cron.timezone, cron.zone.key) == ("0  9 * * *", "Europe/Berlin", "Europe/Berlin")
    assert {pickle.loads(pickle.dumps(cron))} == {cron}
    assert cron != Cron("0  9 * * *")


def test_threads_share_one_cron():
    cron = Cron("* * * * *")
    starts = [NEW_YEAR + timedelta(days=day) for day in range(8)]
    with ThreadPoolExecutor(8) as pool:
        walks = list(pool.map(lambda start: cron.between(start, start + timedelta(days=2)), starts))
    assert walks == [[start + timedelta(minutes=n + 1) for n in range(2880)] for start in starts]

from datetime import datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from motir.domain.cron import Cron
from motir.domain.errors import InvalidCron
from motir.domain.zones import load_zone

MINUTE = timedelta(minutes=1)
CLOCK_CHANGES = [
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Europe/Dublin", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("America/Santiago", "2027-09-05T04:00Z"),
    ("America/Santiago", "2027-04-04T03:00Z"),
    ("America/Havana", "2027-11-07T05:00Z"),
    ("Pacific/Chatham", "2027-04-03T14:00Z"),
    ("Pacific/Chatham", "2027-09-25T14:00Z"),
    ("America/Nuuk", "2027-03-28T01:00Z"),
    ("Antarctica/Troll", "2027-03-28T01:00Z"),
    ("Antarctica/Troll", "2027-10-31T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # a whole day is skipped
]
MINUTES = {"*": range(60), "*/20": (0, 20, 40), "0": (0,), "15,45": (15, 45), "0-59": range(60), "59": (59,)}
HOURS = {"*": range(24), "*/2": range(0, 24, 2), "0-23": range(24), "0-3": range(4), "2": (2,), "23": (23,)}
WEEKDAYS = {"*": range(1, 8), "0": (7,), "5,6": (5, 6)}

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
fields = st.tuples(*(st.sampled_from(list(choices)) for choices in (MINUTES, HOURS, WEEKDAYS)))
changes = st.sampled_from(CLOCK_CHANGES)
offsets = st.integers(-180, 180).map(lambda n: n * MINUTE) | st.timedeltas(-180 * MINUTE, 180 * MINUTE)


def watch_the_clock(minute, hour, weekday, zone, start, end):
    """Cron's own method: wake each minute and compare the wall clock with its highest reading so far."""

    def matches(wall):
        return (
            wall.minute in MINUTES[minute]
            and wall.hour in HOURS[hour]
            and wall.isoweekday() in WEEKDAYS[weekday]
        )

    fixed = "*" not in minute + hour
    highest = start.astimezone(zone).replace(tzinfo=None)
    for step in range((end - start) // MINUTE):
        now = start + (step + 1) * MINUTE
        wall = now.astimezone(zone).replace(tzinfo=None)
        passed = [highest + (n + 1) * MINUTE for n in range((wall - highest) // MINUTE)]
        if any(map(matches, passed if fixed else [wall])):
            yield now
        highest = max(highest, wall)


@seeded
@given(fields, changes)
def test_fires_are_those_of_a_minute_by_minute_walk(fields, change):
    zone, at = change[0], datetime.fromisoformat(change[1])
    start, end = at - 240 * MINUTE, at + 240 * MINUTE
    expected = list(watch_the_clock(*fields, load_zone(zone), start, end))
    assert Cron("{} {} * * {}".format(*fields), zone).between(start, end) == expected


@seeded
@given(st.sampled_from(["", "*/30 ", "59 "]), fields, changes, offsets)
def test_forward_backward_and_any_split_agree(second, fields, change, offset):
    cron = Cron(second + "{} {} * * {}".format(*fields), change[0])
    at = datetime.fromisoformat(change[1])
    start, split, end = at - 240 * MINUTE, at + offset, at + 240 * MINUTE
    before, after = cron.between(start, split), cron.between(split, end)
    previous, following = cron.previous_at_or_before(split), cron.next_after(split)

    assert before + after == cron.between(start, end)
    assert previous <= split < following
    assert cron.next_after(previous) == following
    assert cron.previous_at_or_before(following - timedelta(microseconds=1)) == previous
    assert before[-1:] == ([previous] if previous > start else [])
    assert after[:1] == ([following] if following <= end else [])


def test_each_listed_clock_change_is_one():
    for name, text in CLOCK_CHANGES:
        at, zone = datetime.fromisoformat(text), load_zone(name)
        assert at.astimezone(zone).utcoffset() != (at - MINUTE).astimezone(zone).utcoffset(), name


@seeded
@given(
    st.integers(0, 5),
    st.lists(st.sampled_from([*"*/-,#L0157?²\0", "31", "LW", "MON", "feb"]), min_size=1, max_size=4).map(
        "".join
    ),
)
def test_any_field_is_either_usable_or_refused(position, text):
    parts = ["0", "0", "0", "1", "*", "1"]
    parts[position] = text
    expression = " ".join(parts)
    try:
        cron = Cron(expression)
    except InvalidCron as error:
        assert repr(expression) in str(error)
    else:
        start = datetime.fromisoformat("2027-01-01T00:00Z")
        assert cron.previous_at_or_before(start) <= start < cron.next_after(start)
        assert cron.explain()

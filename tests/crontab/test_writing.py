import pytest

from motir.crontab import Export, parse_crontab, write_crontab
from motir.domain.schedule import Rules


def rules(cron="@daily", timezone="UTC", catch_up="skip", **more):
    return Rules.checked(cron, timezone, catch_up, **more)


def test_written_schedules_read_back_the_same():
    text = write_crontab(
        [
            Export("a", rules("0 0 1-31 * 1", "Asia/Tokyo", "all", overlap="queue"), "date +%F # x", 100, 5),
            Export('tenant "b", id: c', rules("0  30\n9 * * 5#2"), "b", timeout=0.25),
        ]
    )
    assert [
        (e.id, e.expression, e.timezone, e.command, e.catch_up, e.overlap, e.timeout, e.max_attempts)
        for e in parse_crontab(text).entries
    ] == [
        ("a", "0 0 1-31 * 1", "Asia/Tokyo", "date +%F # x", "all", "queue", 100, 5),
        ('tenant "b", id: c', "30 9 * * 5#2", "UTC", "b", "skip", "allow", 0.25, 1),
    ]


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        (Export("a", rules(), "a", paused=True), "it is paused"),
        (Export("a", rules("*/10 * * * * *"), "a"), "a crontab has no seconds field"),
        (Export("a", rules(), "a\n@daily b"), "a crontab's command cannot hold a control character"),
    ],
)
def test_what_no_line_can_run_is_commented_out_with_the_reason(schedule, reason):
    text = write_crontab([schedule])
    assert f"'a' is commented out: {reason}" in text
    assert parse_crontab(text).entries == ()


def test_what_a_line_loses_is_said_above_it():
    text = write_crontab([Export("a", rules("0 0 L * *", jitter=30, deadline=60), "a")])
    assert "cannot express this schedule's jitter and deadline" in text
    assert "the system's cron may not" in text
    assert len(parse_crontab(text).entries) == 1

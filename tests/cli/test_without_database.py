import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version

import pytest

from motir.cli import output, parsing
from motir.domain.errors import InvalidArgument
from motir.domain.spans import span


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "motir", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "schedules" in done.stdout and "typer" in loaded
    assert not loaded & {"sqlalchemy", "psycopg2", "alembic", "rich", "starlette", "prometheus_client"}


def test_version(offline):
    assert offline("--version") == (0, f"motir {version('motir')}\n", "")


def test_cron_explains_and_marks_a_skipped_hour(offline):
    arguments = ("30 2 * * *", "--timezone", "Europe/Berlin", "--after", "2027-03-26T12:00Z", "--count", 3)
    shown = offline("cron", *arguments)
    assert "02:30 every day" in shown.out
    assert "03:00:00 CEST 2027-03-28T01:00:00Z Clock change: the clocks go forward 1h" in shown.text
    fires = offline("cron", *arguments, "--json").json["fires"]
    assert [bool(fire["clock_change"]) for fire in fires] == [False, True, False]


def test_cron_marks_both_passes_of_a_repeated_hour(offline):
    shown = offline("cron", "30 * * * *", "--timezone", "Europe/Berlin", "--after", "2027-10-31T00:00Z")
    assert "02:30 comes twice, and this is the first" in shown.text
    assert "go back 1h before this fire; 02:30 comes twice, and this is the second" in shown.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["61 * * * *"], "61"),
        (["@daily", "--timezone", "Europe/Berln"], "Europe/Berlin"),
        (["@daily", "--after", "2027-02-30T00:00Z"], "is not a time"),
        (["@daily", "--after", "2027-03-01 07:00"], "2027-03-01T07:00:00Z for UTC"),
        (["@daily", "--after", "0001-01-01T00:00+05:00"], "outside the years"),
        (["@daily", "--after", "9" * 400 + "d"], "is not a time"),
    ],
)
def test_bad_input_gets_one_message(offline, arguments, words):
    offline("cron", *arguments).refused(words)


def test_without_a_url_commands_say_how_to_give_one(offline):
    offline("status").refused("DATABASE_URL")
    offline("health").refused("DATABASE_URL", code=2)


def test_a_closed_pipe_prints_no_traceback():
    command = [sys.executable, "-m", "motir", "cron", "* * * * *", "--count", "10000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_times_and_durations_are_read_as_they_are_printed():
    now = datetime(2027, 3, 1, 7, tzinfo=UTC)
    assert parsing.instant("--since", output.stamp(now)) == now
    assert parsing.instant("--since", "2027-03-01 07:00:00 UTC") == now
    assert parsing.instant("--since", "2027-03-01T06:30+01:00") == parsing.instant("--since", "1h30m", now)
    for seconds in (0, 59, 90, 3600, 90_000):
        assert (
            parsing.duration("--delay", span(seconds)) == parsing.duration("--delay", str(seconds)) == seconds
        )
    for bad in ("", "soon", "-5s", "1.2.3", "nan"):
        with pytest.raises(InvalidArgument, match="--delay"):
            parsing.duration("--delay", bad)


def test_a_suggested_command_keeps_an_id_as_one_word():
    assert output.command("motir", "schedules run", "a b;c") == "motir schedules run 'a b;c'"
    assert output.command("T", "schedules run", "-x") == "motir schedules run --schema T -- -x"

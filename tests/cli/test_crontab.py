import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from motir.cli.main import cli
from motir.crontab import InvalidCrontab, parse_crontab
from tests.support.apps import rows

SAMPLES = Path(__file__).parent.parent / "data" / "crontabs"


def crontab(*arguments):
    return CliRunner().invoke(cli, ["crontab", *map(str, arguments)], catch_exceptions=False).stdout


def test_check_explains_each_line_without_a_database():
    *lines, notes = crontab("check", SAMPLES / "user.crontab", "--timezone", "Asia/Tokyo").split("\n\n")
    assert [line.partition(":")[0] for line in lines] == [f"Line {n}" for n in (7, 8, 10, 13, 14)]
    assert lines[0].count("-01 02:30 JST") == 3
    assert "America/New_York" in lines[3]
    assert "MAILTO sends nothing" in notes
    assert "eu-west" not in "".join(lines)


def test_check_reads_a_user_column_and_names_every_bad_line():
    assert "user      backup" in crontab("check", SAMPLES / "system.crontab", "--system")
    with pytest.raises(InvalidCrontab, match=r"(?s)line 2: .*line 3: .*line 4: "):
        crontab("check", SAMPLES / "bad.crontab")


def test_export_writes_the_stored_schedules(app, database_url):
    job = app.job("digest")(lambda: None)
    app.schedules.put("it's; 100%", job=job, cron="0 7 * * *", timezone="Asia/Tokyo", catch_up="all")
    app.schedules.put("resting", job=job, cron="0 8 * * *", catch_up="all")
    app.schedules.pause("resting")
    text = crontab("export", "--url", database_url, "--command", "fire {id}")
    [entry] = parse_crontab(text).entries
    assert (entry.id, entry.expression, entry.timezone) == ("it's; 100%", "0 7 * * *", "Asia/Tokyo")
    assert entry.command == """fire 'it'"'"'s; 100%'"""
    assert "'resting' is commented out: it is paused" in text


@pytest.mark.slow
def test_an_exported_command_runs_its_schedule(app, database_url, spawn):
    app.schedules.put("-odd id", job=app.job("digest")(lambda: None), cron="@daily", catch_up="all")
    app.scheduler().start()
    [entry] = parse_crontab(crontab("export", "--url", database_url)).entries
    assert spawn(*shlex.split(entry.command)[1:]).wait(30) == 0
    assert [job.schedule_id for job in rows(app)] == ["-odd id"]


def test_export_of_an_app_needs_no_database(spawn, write_module):
    write_module("import motir\napp = motir.App()\napp.job('x', cron='@daily', catch_up='all')(lambda: 1)")
    export = spawn("crontab", "export", "jobs.py", env={"DATABASE_URL": ""})
    assert export.wait(30) == 0
    assert export.output.endswith("\n@daily motir schedules run -- x\n")

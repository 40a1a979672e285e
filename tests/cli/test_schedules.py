import pytest

from tests.support.apps import at, rows

PUT = ("schedules", "put", "digest:1", "--job", "digest", "--catch-up", "skip", "--cron")


@pytest.fixture
def app(app):
    app.job("digest")(lambda tenant=0: None)
    app.scheduler().start()
    return app


def test_a_schedule_from_put_to_delete(app, cli):
    options = ("--timezone", "Europe/Berlin", "--kwargs", '{"tenant": 1}', "--deadline", "1h30m")
    assert "Created digest:1. Next fire:" in cli(*PUT, "0 7 * * *", *options).out
    shown = cli("schedules", "show", "digest:1").text
    assert "0 7 * * * (Europe/Berlin)" in shown and "deadline 1h 30m" in shown

    cli("schedules", "pause", "digest:1")
    assert cli("schedules", "show", "digest:1", "--json").json["status"] == "paused"
    assert "Resumed" in cli("schedules", "resume", "digest:1").out
    assert not app.schedules.get("digest:1").paused

    id = cli("schedules", "run", "digest:1", "--json").json["id"]
    assert app.jobs.get(id).payload == {"tenant": 1}

    assert cli("schedules", "delete", "digest:1").code == 0
    assert cli("schedules", "list", "--json").json == []


def test_bad_input_gets_one_message(app, cli):
    cli(*PUT, "0 7 * * *")
    for verb in ("show", "delete", "pause", "resume", "run"):
        cli("schedules", verb, "digest:l").refused("Did you mean 'digest:1'")
    cli(*PUT, "0 0 30 2 *").refused("0 0 30 2 *")
    cli(*PUT, "@daily", "--jitter", "soon").refused("--jitter")
    cli("schedules", "backfill", "digest:1", "--from", "1d", "--to", "2d").refused("Swap them")
    cli("schedules", "backfill", "digest:1", "--from", "2020-01-01").refused("no offset")
    assert app.schedules.get("digest:1").cron == "0 7 * * *"


def test_a_listing_pages_and_searches(app, cli):
    app.schedules.put_many(
        {"id": f"t{n:02}", "job": "digest", "cron": "@daily", "catch_up": "skip"} for n in range(52)
    )

    def ids(*options):
        return [schedule["id"] for schedule in cli("schedules", "list", "--json", *options).json]

    assert len(ids()) == 50 and "--after t49" in cli("schedules", "list").err
    assert ids("--after", "t49") == ids("--search", "t5") == ["t50", "t51"]
    assert ids("--problems") == ids("--job", "other") == []


def test_a_backfill_includes_both_ends_and_repeats_nothing(app, cli):
    cli(*PUT, "* * * * *")
    backfill = ("schedules", "backfill", "digest:1", "--from", "2020-01-01T00:00Z", "--to")
    assert "Would backfill 3 fires" in cli(*backfill, "2020-01-01T00:02Z", "--dry-run").out
    cli(*backfill, "2020-01-01T00:02Z").refused("--yes")
    assert rows(app) == []
    cli(*backfill, "2020-01-01T00:02Z", "--yes")
    assert [job.scheduled_for for job in rows(app)] == [at(f"2020-01-01 00:0{n}") for n in range(3)]
    longer = cli(*backfill, "2020-01-02T12:00Z", "--yes")
    assert longer.out == "Enqueued 2,158 fires. 3 already had a job.\n"
    assert "2,000 of 2,161" in longer.err

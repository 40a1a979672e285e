from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg2

from motir.repository.examining import Examining, Holder
from motir.services.doctor import examine, judge_holders
from motir.testing import FakeClock
from tests.cli.terminal import with_setting
from tests.support.history import add_jobs


def statuses(result):
    return {finding["check"]: finding["status"] for finding in result.json}


def test_a_sound_installation_passes_every_check(app, cli):
    # The server may be shared with tests that hold transactions for a while.
    result = cli("doctor", "--json", "--old-after", "1d")
    checks = ("server", "schema", "clock", "notify", "jobs", "transactions")
    assert (result.code, statuses(result)) == (0, dict.fromkeys(checks, "ok"))


def test_a_missing_schema_does_not_stop_the_other_checks(cli):
    result = cli("doctor")
    assert result.code == 1
    assert "Run: motir migrate" in result.text and "A NOTIFY arrived" in result.text


def test_it_names_jobs_that_no_worker_can_run(app, cli):
    add_jobs(app, 2, job_id="legacy")
    result = cli("doctor")
    assert result.code == 1 and "can run 'legacy' in queue 'default': 2 due" in result.text


def test_it_names_the_session_that_holds_an_old_snapshot(app, cli, database_url):
    with closing(psycopg2.connect(database_url, application_name="export")) as other:
        other.set_session(isolation_level="REPEATABLE READ")
        other.cursor().execute("SELECT 'hunter2'")
        with app.database.repository() as repository:
            [holder] = [one for one in repository.examining.holders() if one.application == "export"]
        [finding] = judge_holders([holder], 0)
        assert "old snapshot" in finding.detail and "'export', idle in transaction" in finding.detail
        assert f"pg_terminate_backend({other.get_backend_pid()})" in finding.fix
        result = cli("doctor", "--old-after", 0)
    assert result.code == 1 and "An old snapshot" in result.text and "hunter2" not in result.out


def test_a_snapshot_of_hidden_age_is_judged_by_how_far_behind_it_is():
    def status(behind):
        return next(judge_holders([Holder("session", "7", "other", None, None, None, behind)], 60)).status

    assert (status(10), status(1_000_000)) == ("ok", "problem")


def test_it_warns_of_skew_and_of_a_lost_notify(app, monkeypatch):
    monkeypatch.setattr(Examining, "announce", lambda self: None)
    monkeypatch.setattr("motir.services.doctor._NOTIFY_PATIENCE", 0.05)
    clock = FakeClock(datetime.now(UTC) - timedelta(hours=2))
    findings = {finding.check: finding for finding in examine(app.database, clock, 60)}
    assert findings["clock"].detail == "This machine is 2h behind the database."
    assert findings["notify"].status == "warning"


def test_a_read_only_server_is_a_problem(app, cli, database_url):
    url = with_setting(database_url, "default_transaction_read_only=on")
    assert statuses(cli("doctor", "--json", "--url", url))["server"] == "problem"

import os
import pty
import subprocess

import pytest

from tests.support.apps import MOTIR, rows
from tests.support.history import add_jobs

NOISY = "[red]x[/red] \x1b[2J \x9b1m"


def states(app):
    return [job.state for job in rows(app)]


def test_a_listing_is_bounded_and_says_how_to_go_on(app, cli):
    ids = add_jobs(app, 52, state="dead")
    add_jobs(app, 1)
    first = cli("jobs", "list", "--state", "dead", "--json")
    assert [job["id"] for job in first.json] == ids[:1:-1]
    assert f"--before {ids[2]}" in first.err
    rest = cli("jobs", "list", "--state", "dead", "--before", ids[2], "--json")
    assert ([job["id"] for job in rest.json], rest.err) == (ids[1::-1], "")
    assert cli("jobs", "list", "--until", "1h", "--json").json == []


def test_stored_text_stays_text_and_ids_stay_whole(app, cli):
    name = "[bold]" + "x" * 200

    @app.job(name, max_attempts=1)
    def fail(text: str):
        raise ValueError(text)

    id = fail.enqueue(text=NOISY).id
    worker = app.worker()
    worker.start()
    try:
        app.jobs.wait(id, 20)
    finally:
        worker.stop()
    for shown in (cli("jobs", "list"), cli("jobs", "show", id)):
        assert name in shown.out
        assert r"ValueError: [red]x[/red] \x1b[2J \x9b1m" in shown.out
        assert shown.out.replace("\n", "").isprintable()
    as_json = cli("jobs", "show", id, "--json")
    assert as_json.out.isascii() and as_json.json["payload"] == {"text": NOISY}


def test_enqueue_takes_the_defaults_that_a_worker_declared(app, cli):
    app.job("email.send", queue="mail", max_attempts=7)(lambda to: None)
    app.scheduler().start()
    arguments = ("jobs", "enqueue", "email.send", "--kwargs", '{"to": "a"}', "--key", "k", "--json")
    first, second = cli(*arguments, "--run-at", "2100-01-01T01:00+01:00").json, cli(*arguments).json
    assert (first["already_queued"], second) == (False, {"id": first["id"], "already_queued": True})
    [job] = rows(app)
    assert (job.queue, job.max_attempts, job.payload) == ("mail", 7, {"to": "a"})
    assert job.run_at.timestamp() == 4102444800


def test_bad_input_gets_one_message_and_changes_nothing(app, cli):
    dead, done = add_jobs(app, 1, state="dead")[0], add_jobs(app, 1, state="succeeded")[0]
    for arguments, words in [
        (("enqueue", "work", "--kwargs", "{a"), "not valid JSON"),
        (("enqueue", "work", "--kwargs", "[" * 100_000), "not valid JSON"),
        (("enqueue", "work", "--kwargs", "[]"), "JSON object"),
        (("enqueue", "work", "--kwargs", '{"a": NaN}'), "cannot be stored"),
        (("enqueue", "work", "--run-at", "2027-03-01"), "no offset"),
        (("enqueue", "nope"), "No job 'nope'"),
        (("list", "--state", "ded"), "Did you mean 'dead'"),
        (("show", 999), "no queued job 999"),
        (("show", 2**70), str(2**70)),
        (("purge", "--yes"), "Say which jobs"),
        (("retry", dead, done), "it is succeeded"),
        (("retry", dead, 999), "no queued job 999"),
        (("retry", dead, "--state", "dead"), "not both"),
    ]:
        cli("jobs", *arguments).refused(words)
    assert states(app) == ["dead", "succeeded"]


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [("retry", "dead", ["pending"] * 2), ("cancel", "pending", ["cancelled"] * 2), ("purge", "dead", [])],
)
def test_a_bulk_change_needs_consent_and_one_by_id_does_not(app, cli, change, before, after):
    add_jobs(app, 2, state=before)
    [other] = add_jobs(app, 1, state=before, job_id="other")
    bulk = ("jobs", change, "--state", before, "--job", "work")
    assert f"Would {change} 2 {before} jobs" in cli(*bulk, "--dry-run", "--yes").out
    assert f"Would {change} 1 job" in cli("jobs", change, other, "--dry-run").out
    cli(*bulk).refused("--yes")
    assert states(app) == [before] * 3
    assert "2 jobs" in cli(*bulk, "--yes").out
    assert states(app) == [*after, before]
    assert "1 job." in cli("jobs", change, other).out
    assert before not in states(app)


@pytest.mark.parametrize(("answer", "code", "expected"), [(b"y\n", 0, "cancelled"), (b"\n", 1, "pending")])
def test_a_terminal_is_asked_and_later_jobs_are_spared(app, database_url, answer, code, expected):
    add_jobs(app, 1)
    keyboard, terminal = pty.openpty()
    command = [*MOTIR, "jobs", "cancel", "--job", "work", "--url", database_url]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            question = process.stderr.read(13)
            add_jobs(app, 1)
            os.write(keyboard, answer)
            process.wait(30)
        finally:
            os.close(keyboard)
            os.close(terminal)
    assert (question, process.returncode) == (b"Cancel 1 job?", code)
    assert states(app) == [expected, "pending"]


def test_long_work_shows_progress(app, cli):
    add_jobs(app, 2000, state="succeeded")
    purged = cli("jobs", "purge", "--state", "succeeded", "--yes")
    assert purged.err.splitlines() == ["Purged: 1,000 of 2,000", "Purged: 2,000 of 2,000"]
    assert purged.out == "Purged 2,000 jobs.\n"

"""Crontabs under real workers."""

from pathlib import Path

import pytest
from sqlalchemy import update

import motir
from tests.support.apps import rows
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def write_crontab(write_module, tmp_path):
    return lambda text: write_module(f"HOME={tmp_path}\n{text}", "crontab")


def ended(app, job):
    return eventually(lambda: rows(app, motir.JobRun, job_queue_id=job.id), 30)[0]


def is_running(pid_file):
    try:
        return ") Z " not in Path(f"/proc/{int(pid_file.read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_three_workers_run_each_command_once_a_fire(app, spawn, write_crontab, tmp_path):
    write_crontab("MAILTO=ops\n" + "".join(f"# id: {n}\n* * * * * echo x >> {n}.log\n" for n in "abc"))
    workers = [spawn("worker", "--crontab", "crontab") for _ in range(3)]
    for worker in workers:
        worker.wait_for("Routed to motir: a, b, c", 60).wait_for("line 2: MAILTO sends nothing")
    eventually(lambda: all(rows(app, job_id=name, state="succeeded") for name in "abc"), 90)
    for worker in workers:
        worker.terminate()
    assert [worker.wait(30) for worker in workers] == [0, 0, 0]
    for name in "abc":
        fires = {run.scheduled_for for run in rows(app, motir.JobRun, job_id=name)}
        assert (tmp_path / f"{name}.log").read_text() == "x\n" * len(fires)


def test_the_ledger_has_exit_code_and_output_and_a_payload_commands_nothing(app, spawn, write_crontab):
    write_crontab('# id: good\n@yearly echo "url=$DATABASE_URL"\n# id: bad\n@yearly echo oh no >&2; exit 3\n')
    worker = spawn("worker", "--crontab", "crontab").wait_for("started")
    assert ended(app, app.schedules.run_now("good")).result == {"exit_code": 0, "output": "url=\n"}
    failed = ended(app, app.schedules.run_now("bad"))
    assert failed.status == "failed"
    assert "exited with code 3" in failed.error
    assert "oh no" in failed.error

    with app.session() as session, session.begin():
        job = app.schedules.run_now("good", session=session)
        session.execute(update(motir.JobQueue).filter_by(id=job.id).values(payload={"command": "echo mine"}))
    worker.wait_for("has no parameter 'command'")
    assert not rows(app, motir.JobRun, job_queue_id=job.id)


@pytest.mark.parametrize("arguments", [["--crontab", "crontab"], ["jobs.py"]])
def test_a_later_child_runs_what_the_worker_read(app, spawn, write_crontab, write_module, arguments):
    write_module("import motir\napp = motir.App()\napp.load_crontab('crontab')\n")
    write_crontab("# id: say\n@yearly echo old $PPID\n")
    spawn("worker", *arguments, "--max-jobs-per-process", 1).wait_for("started")
    write_crontab("# id: say\n@yearly echo new $PPID\nnot a line\n")
    outputs = [ended(app, app.schedules.run_now("say")).result["output"].split() for _ in range(2)]
    assert [word for word, _ in outputs] == ["old", "old"]
    assert outputs[0][1] != outputs[1][1]


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")
def test_cancel_and_timeout_kill_one_command_and_what_it_started(app, spawn, write_crontab, tmp_path):
    options = {"cancelled": "max_attempts: 2", "slow": "timeout: 0.5", "neighbour": "max_attempts: 2"}
    write_crontab(
        "".join(
            f"# id: {name}, {option}\n@yearly sleep 600 & echo $! > {name}.new; mv {name}.new {name}; wait\n"
            for name, option in options.items()
        )
    )
    spawn("worker", "--crontab", "crontab").wait_for("started")
    jobs = {name: app.schedules.run_now(name) for name in options}
    eventually(lambda: all((tmp_path / name).exists() for name in options), 60)
    app.jobs.cancel(jobs["cancelled"].id)

    assert ended(app, jobs["cancelled"]).status == "cancelled"
    assert ended(app, jobs["slow"]).status == "timed_out"
    eventually(lambda: not is_running(tmp_path / "cancelled") and not is_running(tmp_path / "slow"))
    assert is_running(tmp_path / "neighbour")
    assert not rows(app, motir.JobRun, job_id="neighbour")


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")
def test_a_stopped_command_keeps_its_output_and_nothing_outlasts_it(app, spawn, write_crontab, tmp_path):
    deaf = "sh -c 'trap \"\" TERM; echo $$ > {0}.new; mv {0}.new {0}; exec sleep 600'"
    write_crontab(
        f"# id: slow, timeout: 1\n@yearly echo half way; {deaf.format('slow')} >/dev/null 2>&1 & wait\n"
        f"# id: polite\n@yearly trap 'echo bye; exit 0' TERM; echo half way; touch polite; sleep 600 & wait\n"
        f"# id: deaf, timeout: 1\n@yearly {deaf.format('deaf')}\n"
    )
    spawn("worker", "--crontab", "crontab").wait_for("started")
    jobs = {name: app.schedules.run_now(name) for name in ("slow", "polite", "deaf")}
    eventually(lambda: all((tmp_path / name).exists() for name in jobs), 60)
    app.jobs.cancel(jobs["polite"].id)

    slow, polite, deaf = (ended(app, job) for job in jobs.values())
    assert [run.status for run in (slow, polite, deaf)] == ["timed_out", "cancelled", "timed_out"]
    assert "half way" in slow.error
    assert "half way\nbye" in polite.error
    eventually(lambda: not is_running(tmp_path / "slow") and not is_running(tmp_path / "deaf"))


def test_a_worker_in_another_zone_is_refused(app, spawn, write_crontab):
    write_crontab("@yearly true\n")
    spawn("worker", "--crontab", "crontab", env={"TZ": "Europe/Berlin"}).wait_for("started")
    other = spawn("worker", "--crontab", "crontab", env={"TZ": "Asia/Tokyo"})
    assert other.wait(30) == 1
    assert "Put CRON_TZ=Europe/Berlin" in other.output
    assert "Traceback" not in other.output

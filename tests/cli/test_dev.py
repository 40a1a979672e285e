"""`motir dev`, as real processes in a directory whose name has spaces."""

import os
import re
import signal
import socket
import sys
import textwrap
from contextlib import suppress

import httpx
import pytest

import motir
from motir.embedded import EmbeddedServer, find_url
from tests.support.apps import MOTIR, Process, rows
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

JOBS = """
    import os, pathlib, time
    import motir

    app = motir.App(routing=motir.route_all)

    @app.job("beat", cron="* * * * * *", catch_up="skip")
    def beat():
        print("Beat in", os.getpid())

    @app.job("hold")
    def hold():
        print("Holding")
        while not pathlib.Path("release").exists():
            time.sleep(0.02)
        hold.using(delay=3600).enqueue()
        print("Released")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = tmp_path / "my new project"
    project.mkdir()
    (project / "jobs.py").write_text(textwrap.dedent(JOBS))
    monkeypatch.chdir(project)
    return project


@pytest.fixture
def start(project):
    started = []

    def start(*arguments, program=MOTIR):
        started.append(Process([*program, *map(str, arguments)], project / f"{len(started)}.log"))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        print(process.output[-4000:])
    EmbeddedServer(project / ".motir").destroy()


@pytest.fixture
def here(project):
    """An app that is told no URL."""
    app = motir.App()
    yield app
    app.close()


def interrupt(process):
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 0
    assert "Traceback" not in process.output


def dashboard(process):
    return re.search(r"Dashboard: (\S+)", process.wait_for("Dashboard: ", 60).output)[1]


def exists(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False


def test_it_fires_serves_and_is_found_and_ctrl_c_drains_and_stops_everything(start, project, here):
    dev = start("dev", "jobs.py", "--port", 0).wait_for("Beat in", 60)
    address = dashboard(dev)
    assert httpx.get(address, trust_env=False, timeout=30).status_code == 200
    eventually(lambda: rows(here, job_id="beat", state="succeeded"))
    migrate, second = start("migrate"), start("dev", "jobs.py")
    assert (migrate.wait(60), second.wait(60)) == (0, 1)
    assert "already at" in migrate.output
    assert "already running" in second.output

    here.job("hold")(lambda: None).enqueue()
    dev.wait_for("Holding")
    child = int(re.search(r"Beat in (\d+)", dev.output)[1])
    server = int((project / ".motir/postgres/data/postmaster.pid").read_text().split()[0])
    os.killpg(dev.pid, signal.SIGINT)
    dev.wait_for("Draining")
    (project / "release").touch()
    assert dev.wait(60) == 0
    assert "Released" in dev.output
    assert "Traceback" not in dev.output
    assert not exists(child)
    assert not exists(server)
    with pytest.raises(httpx.ConnectError):
        httpx.get(address, trust_env=False)
    with pytest.raises(motir.DatabaseUnavailable, match="Start it with `motir dev`"):
        find_url(project / ".motir")


def test_data_survives_a_restart_and_a_kill(start, here):
    def after_restart():
        dev = start("dev", "jobs:app", "--port", 0).wait_for("Beat in", 60)
        here.close()
        return dev

    later, dev = here.job("hold")(lambda: None).using(delay=3600), after_restart()
    ids = [later.enqueue().id]
    interrupt(dev)
    dev = after_restart()
    ids.append(later.enqueue().id)
    os.killpg(dev.pid, signal.SIGKILL)
    dev.wait()
    dev = after_restart()
    assert [job.id for job in rows(here, job_id="hold")] == ids
    interrupt(dev)


def test_it_runs_a_crontab_with_no_app_and_without_the_web_extra(start, project):
    (project / "crontab").write_text(f"HOME={project}\n* * * * * touch ran\n")
    without_web = (
        "import sys; sys.modules.update(dict.fromkeys(['starlette', 'uvicorn', 'jinja2']));"
        "from motir.cli.main import main; main()"
    )
    dev = start("dev", "--crontab", "crontab", "--port", 0, program=[sys.executable, "-c", without_web])
    dev.wait_for("motir[web]. Running on without it", 60)
    eventually((project / "ran").exists, 60)
    interrupt(dev)


def test_a_taken_port_is_refused_if_asked_for_and_passed_over_if_not(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = start("dev", "jobs.py", "--port", port)
        assert refused.wait(60) == 1
        assert re.search(f"Error: .*{port}", refused.output)
        assert "Traceback" not in refused.output

        usual = f"import motir.web.serving as s, motir.cli.main as m; s.DEFAULT_PORT = {port}; m.main()"
        dev = start("dev", "jobs.py", program=[sys.executable, "-c", usual])
        assert httpx.URL(dashboard(dev)).port != port
        interrupt(dev)


def test_a_signal_that_lands_in_a_finalizer_still_stops_it(start, project):
    (project / "slow.py").write_text(
        "import signal, threading, weakref\n"
        "watched = weakref.ref(lambda: None, lambda _: signal.raise_signal(signal.SIGINT))\n"
        "threading.Event().wait()\n"
    )
    dev = start("dev", "slow.py")
    assert (dev.wait(30), dev.output) == (0, "")


def test_the_database_of_a_killed_run_can_be_destroyed_at_once(start, project):
    dev = start("dev", "jobs.py", "--port", 0).wait_for("Beat in", 60)
    home = (project / ".motir/postgres").resolve()
    dev.kill()
    dev.wait()
    EmbeddedServer(project / ".motir").destroy()
    assert not home.exists()

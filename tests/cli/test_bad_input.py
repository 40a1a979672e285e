"""Bad input to `motir worker` and `motir dev` gets one message."""

import socket

import pytest

from motir.embedded import EmbeddedServer

pytestmark = pytest.mark.slow

APP = "import motir\napp = motir.App(routing=motir.route_all)\n"
JOB = "app.job('tick', cron='* * * * *', catch_up='skip')(lambda: None)\n"
GOOD = APP + JOB
PASSWORD = "hunter2"

BAD_APPS = {
    "nothing named": (GOOD, [], "Name an app"),
    "no module": (GOOD, ["job:app"], "There is no module 'job'"),
    "no file": (GOOD, ["src/jobs.py"], "There is no Python file 'src/jobs.py'"),
    "dot for colon": (GOOD, ["jobs.app"], "module:attribute"),
    "empty module": (GOOD, [":app"], "module:attribute"),
    "no attribute": (GOOD, ["jobs:ap"], "Did you mean 'app'?"),
    "not an app": (GOOD, ["jobs:motir"], "has a module as 'motir'"),
    "no app": ("", ["jobs.py"], "has no motir.App"),
    "two apps": ("import motir\na, b = motir.App(), motir.App()", ["jobs.py"], "several apps: a, b"),
    "cron": (APP + JOB.replace("'* ", "'61 "), ["jobs.py"], "jobs.py, line 3: Job 'tick'"),
    "zone": (APP + JOB.replace("catch_up", "timezone='Europe/Berln', catch_up"), ["jobs"], "'Europe/Berlin'"),
    "duplicate id": (GOOD + JOB, ["jobs.py"], "line 4: Job id 'tick' is declared twice"),
    "no routing": ("import motir\napp = motir.App()\n" + JOB, ["jobs.py"], "routing=motir.route_all"),
    "no schedules": (APP + "app.job('x')(lambda: 1)", ["jobs.py"], "require_schedules=False"),
    "no jobs": (APP, ["jobs.py"], "never imported"),
    "no crontab": ("", ["--crontab", "missing"], "'missing' cannot be opened"),
    "empty crontab": ("", ["--crontab", "jobs.py"], "has no job line"),
    "system alone": (GOOD, ["jobs.py", "--system"], "Pass --crontab"),
    "no slots": (GOOD, ["jobs.py", "--concurrency", "0"], "concurrency"),
}


def refusal(process):
    assert process.wait(60) == 1, process.output
    assert PASSWORD not in process.output
    assert "Traceback" not in process.output
    [message] = [line for line in process.output.splitlines() if line.startswith("Error: ")]
    return message


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize("case", BAD_APPS)
def test_worker_refuses_a_bad_app(spawn, write_module, case):
    source, arguments, expected = BAD_APPS[case]
    write_module(source)
    assert expected in refusal(spawn("worker", *arguments))


@pytest.mark.parametrize("case", ["no file", "cron", "no crontab", "no routing"])
def test_dev_refuses_a_bad_app(spawn, write_module, tmp_path, case):
    source, arguments, expected = BAD_APPS[case]
    write_module(source)
    try:
        assert expected in refusal(spawn("dev", *arguments, "--port", 0))
    finally:
        EmbeddedServer(tmp_path / ".motir").destroy()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("", "Set DATABASE_URL"),
        ("host=x password={password}", "cannot be read"),
        ("mysql://me:{password}@127.0.0.1:{port}/x", "needs PostgreSQL"),
        ("postgresql://me:x@{password}@127.0.0.1:{port}/x", "%40"),
        ("postgresql://me:{password}/x", "cannot be read"),
        ("postgresql://me:{password}@127.0.0.1:{port}/x", "Cannot use the database x at 127.0.0.1"),
        ("postgres://me@127.0.0.1:{port}/x?password={password}", "Cannot use the database x at 127.0.0.1"),
    ],
)
def test_worker_refuses_a_bad_url(spawn, write_module, closed_port, url, expected):
    write_module(GOOD)
    url = url.format(password=PASSWORD, port=closed_port)
    assert expected in refusal(spawn("worker", "jobs.py", env={"DATABASE_URL": url}))


def test_worker_refuses_an_unmigrated_database(spawn, write_module):
    write_module(GOOD)
    assert "Run: motir migrate" in refusal(spawn("worker", "jobs.py"))


def test_worker_refuses_a_metrics_port_that_is_taken(spawn, write_module):
    write_module(GOOD)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        worker = spawn("worker", "jobs.py", "--metrics-port", taken.getsockname()[1])
        assert "Choose another port" in refusal(worker)


@pytest.mark.parametrize(
    ("command", "source", "error"),
    [
        ("worker", "1 / 0", "ZeroDivisionError"),
        ("worker", "import no_such_library", "ModuleNotFoundError"),
        ("dev", "def (", "SyntaxError"),
    ],
)
def test_an_error_in_the_users_module_shows_their_frames_alone(spawn, write_module, command, source, error):
    write_module(source)
    process = spawn(command, "jobs:app")
    assert process.wait(60) == 1
    [frame] = [line for line in process.output.splitlines() if line.startswith("  File ")]
    assert 'jobs.py", line 1' in frame
    assert f"Error: Importing jobs failed: {error}" in process.output

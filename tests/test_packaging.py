"""What an installation made outside the checkout contains."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from motir.embedded import EmbeddedServer
from tests.support.apps import Process
from tests.support.databases import execute

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that building leaves nothing in the checkout and picks up nothing stale from it."""
    source = tmp_path_factory.mktemp("source")
    for name in ("motir", "alembic"):
        shutil.copytree(
            CHECKOUT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    return source


def wheel_from_sdist(source):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        subprocess.run([*git, *arguments], cwd=source, check=True)
    return f"git+{source.as_uri()}"


def files_under(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module", params=[wheel_from_sdist, git_url])
def site(request, source, tmp_path_factory):
    """A directory with motir installed in it."""
    site = tmp_path_factory.mktemp("site")
    copy = shutil.copytree(source, tmp_path_factory.mktemp("build") / "source", symlinks=True)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, request.param(copy)]
    subprocess.run(install, check=True)
    return site


@pytest.fixture
def run_installed(site, tmp_path):
    """Starts the installed `motir` script, far from the checkout."""
    started = []

    def start(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
        started.append(
            Process([site / "bin/motir", *arguments], tmp_path / "log", cwd=tmp_path, env=environment)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
    EmbeddedServer(tmp_path / ".motir").destroy()


def test_an_installation_migrates(run_installed, database_url):
    migrate = run_installed("migrate", "--url", database_url)
    assert migrate.wait(60) == 0, migrate.output
    assert execute(database_url, "SELECT count(*) FROM motir.job_queue") == [(0,)]


def test_an_installation_runs_jobs_under_dev(run_installed, site, write_module):
    write_module("""
        import motir
        app = motir.App(routing=motir.route_all)
        app.job("where", cron="* * * * * *", catch_up="skip")(lambda: print("Ran from", motir.__file__))
    """)
    dev = run_installed("dev", "jobs.py", "--port", "0").wait_for(f"Ran from {site}", 60)
    assert "Dashboard: http://" in dev.output
    os.killpg(dev.pid, signal.SIGINT)
    assert dev.wait(60) == 0, dev.output


def test_an_installation_has_every_file_of_the_package_and_the_migrations(source, site):
    migrations = {"migrations" / path for path in files_under(source / "alembic")}
    expected = files_under(source / "motir") | migrations

    assert Path("migrations/env.py") in migrations
    assert files_under(site / "motir") == expected
    # A top-level `alembic` of ours would shadow the library.
    assert not (site / "alembic").exists()
    assert not (CHECKOUT / "alembic/__init__.py").exists()

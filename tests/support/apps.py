"""Apps on a migrated database, and real `motir` processes."""

import os
import subprocess
import sys
import textwrap
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

import motir
from motir.testing import FakeClock
from tests.support.waiting import eventually

MOTIR = [sys.executable, "-m", "motir"]


def at(text):
    """An instant in UTC, from "2027-03-01 07:00"."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def rows(app, model=motir.JobQueue, **equal):
    """A model's rows, in order of id."""
    with app.session() as session:
        return session.scalars(select(model).filter_by(**equal).order_by(model.id)).all()


@pytest.fixture
def clock():
    return FakeClock(at("2027-03-01 06:58:30"))


@pytest.fixture
def make_app(database_url):
    """Makes apps on this test's database, migrated.

    All jobs are routed, and schedules optional, unless said.
    """
    made = []

    def make(url=database_url, **options):
        app = motir.App(url, **{"routing": motir.route_all, "require_schedules": False, **options})
        made.append(app)
        app.migrate()
        return app

    yield make
    for app in made:
        app.close()


@pytest.fixture
def app(make_app):
    """On the database's own time."""
    return make_app()


@pytest.fixture
def write_module(tmp_path):
    """Writes Python source into the directory in which `spawn` runs its commands."""

    def write(source, name="jobs.py"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(source))
        return path

    return write


class Process(subprocess.Popen):
    """A `motir` command in a process group of its own, with its output in a file."""

    def __init__(self, arguments, log, **options):
        self._log = log
        with log.open("w") as output:
            super().__init__(arguments, stdout=output, stderr=output, start_new_session=True, **options)

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text, timeout=30):
        eventually(lambda: text in self.output or self.poll() is not None, timeout)
        assert text in self.output, self.output
        return self


@pytest.fixture
def spawn(database_url, tmp_path):
    """Starts `motir ARGUMENTS` on this test's database. Whatever still runs at the end is killed."""
    started = []

    def start(*arguments, env=None):
        environment = {**os.environ, "DATABASE_URL": database_url, **(env or {})}
        log = tmp_path / f"motir-{len(started)}.log"
        started.append(Process([*MOTIR, *map(str, arguments)], log, cwd=tmp_path, env=environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        print(f"--- {' '.join(process.args[2:])}\n{process.output[-4000:]}")

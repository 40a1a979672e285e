import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.databases import execute

USER_TEST = """
import pathlib, pytest, motir
app = motir.App(routing=motir.route_all)
daily = app.job("daily", cron="0 7 * * *", catch_up="skip")(lambda: None)

@pytest.fixture
def motir_app():
    return app

def test_daily(motir_kit):
    motir_kit.advance(days=3)
    assert len(motir_kit.runs(daily)) == 3
    pathlib.Path("socket").write_text(app.database.url.query["host"])
"""


@pytest.fixture
def run_pytest(write_module, tmp_path):
    def run(source, **env):
        write_module(source, "test_user.py")
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q"],
            cwd=tmp_path,
            env={**os.environ, **env},
            capture_output=True,
            text=True,
            timeout=120,
        )
        return done.stdout + done.stderr

    return run


def test_the_plugin_loads_no_library_and_needs_no_factory_boy(run_pytest, write_module):
    write_module("raise ImportError('factory-boy is not installed')", "factory.py")
    output = run_pytest("""
        import sys

        def test_unrelated(motir_clock):
            assert not {"sqlalchemy", "psycopg2", "msgspec", "factory"} & sys.modules.keys()
            from motir.testing import FakeClock, Kit
    """)
    assert "1 passed" in output, output


def test_a_missing_app_is_explained(run_pytest):
    assert "Define a fixture named motir_app" in run_pytest("def test_it(motir_kit): ...")


@pytest.mark.slow
def test_a_private_server_is_used_and_removed_whatever_database_url_says(run_pytest, database_url, tmp_path):
    output = run_pytest(USER_TEST, DATABASE_URL=database_url, MOTIR_TEST_DATABASE_URL="")
    assert "1 passed" in output, output
    assert not Path((tmp_path / "socket").read_text()).exists()
    assert execute(database_url, "SELECT to_regnamespace('motir')") == [(None,)]

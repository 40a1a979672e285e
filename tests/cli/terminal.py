"""Runs the `motir` command inside the test's process."""

import json
import sys
from typing import NamedTuple

import pytest
from sqlalchemy import make_url

from motir.cli.main import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """The output, whatever its wrapping and padding."""
        return " ".join(self.out.split())

    def refused(self, *words, code=1):
        assert self.code == code, self
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1, self.err
        assert all(word in self.err for word in words), self.err


def with_setting(url, setting):
    return make_url(url).update_query_dict({"options": f"-c{setting}"}).render_as_string(hide_password=False)


@pytest.fixture
def offline(monkeypatch, capsys, tmp_path):
    """The command at 80 columns, with no database and no terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("MOTIR_TIMEOUT", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["motir", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        return Result(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def cli(offline, monkeypatch, database_url, _no_ambient_settings):
    """The same, on this test's database."""
    monkeypatch.setenv("DATABASE_URL", database_url)
    return offline

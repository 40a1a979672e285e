import pytest

pytest_plugins = ["tests.support.databases", "tests.support.apps", "tests.support.kits"]


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    """A developer's own settings must never point a test at their database."""
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.delenv("MOTIR_POSTGRES_JOB_IDS", raising=False)

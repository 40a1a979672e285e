"""Fixtures for pytest. Every pytest run loads this file, so the rest of motir is imported only on use."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import pytest

from motir.testing.clock import FakeClock

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.testing.kit import Kit


@pytest.fixture(scope="session")
def motir_server_url() -> Iterator[str]:
    """The server in MOTIR_TEST_DATABASE_URL, else a private one. Never DATABASE_URL."""
    from motir.testing.databases import throwaway_server

    with throwaway_server() as url:
        yield url


@pytest.fixture
def motir_database_url(motir_server_url: str) -> Iterator[str]:
    """An empty database for this test alone, as a SQLAlchemy URL."""
    from motir.repository.scratch import scratch_database

    with scratch_database(motir_server_url) as url:
        yield url


@pytest.fixture
def motir_clock() -> FakeClock:
    """Monday 2030-01-07 00:01:30 UTC: late enough after midnight that no daily fire is still on time."""
    return FakeClock(datetime(2030, 1, 7, 0, 1, 30, tzinfo=UTC))


@pytest.fixture
def motir_app() -> "App":
    """Override this to return the app under test."""
    pytest.fail(
        "motir_kit needs your app. Define a fixture named motir_app in conftest.py that returns it.",
        pytrace=False,
    )


@pytest.fixture
def motir_kit(motir_app: "App", motir_database_url: str, motir_clock: FakeClock) -> Iterator["Kit"]:
    """A Kit, with the app on `motir_database_url`, migrated, and on `motir_clock`."""
    from motir.testing.kit import Kit

    with motir_app.override(url=motir_database_url, clock=motir_clock):
        motir_app.migrate()
        yield Kit(motir_app)

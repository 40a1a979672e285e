"""The public test kit, on the suite's own server."""

import pytest

import motir


@pytest.fixture(scope="session")
def motir_server_url(server_url):
    return server_url


@pytest.fixture
def motir_app():
    return motir.App(routing=motir.route_all, require_schedules=False)


@pytest.fixture
def kit(motir_kit):
    return motir_kit

import httpx
import pytest

from motir.web import serve_in_background
from tests.support.apps import at
from tests.support.history import end, tick


@pytest.fixture
def app(make_app, clock):
    app = make_app(clock=clock)
    app.job("work")(lambda text="": None)
    return app


@pytest.fixture
def address(app):
    with serve_in_background(app, 0) as address:
        yield address


@pytest.fixture
def client(address):
    with httpx.Client(base_url=address, follow_redirects=True, trust_env=False) as client:
        yield client


@pytest.fixture
def hourly(app, clock):
    """Makes a schedule whose fires from 07:00 on end in the given states. None leaves a fire pending."""

    def make(id, *states, error="ValueError: boom", **options):
        clock.set(at("2027-03-01 06:58"))
        app.schedules.put(id, job="work", cron="0 * * * *", catch_up="latest", **options)
        for hour, state in enumerate(states, 7):
            clock.set(at(f"2027-03-01 {hour:02}:00"))
            tick(app)
            if state:
                end(app, id, state, error)
        return app.jobs.list(schedule_id=id)

    return make

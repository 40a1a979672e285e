import pytest
from fastapi.testclient import TestClient
from signup import User, api, app, database, send_mail
from sqlalchemy import select

EMAIL = "a@example.com"


@pytest.fixture
def motir_app(motir_database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", motir_database_url)  # for the application's own engine
    return app


@pytest.fixture
def client(motir_kit, monkeypatch):
    """Without the worker, so that jobs run only when the kit is asked."""
    monkeypatch.setattr(api.router, "lifespan_context", database)
    with TestClient(api) as client:
        yield client


def stored():
    """The users, the jobs and the schedules."""
    with app.session() as session:
        users = session.scalars(select(User.email)).all()
    return users, [job.payload["to"] for job in app.jobs.list()], [one.id for one in app.schedules.list()]


def test_a_new_user_gets_a_welcome_and_daily_digests(client, motir_kit):
    id = client.post("/signup", json={"email": EMAIL}).json()["id"]
    assert stored() == ([EMAIL], [EMAIL], [f"digest:{id}"])
    motir_kit.assert_enqueued(send_mail, to=EMAIL, subject="Welcome")
    assert [job.payload["subject"] for job in motir_kit.advance(days=2)] == ["Welcome", *["Your digest"] * 2]


def test_a_refused_schedule_takes_the_user_and_the_mail_with_it(client):
    response = client.post("/signup", json={"email": EMAIL, "timezone": "Europe/Berln"})
    assert response.status_code == 422
    assert "Europe/Berlin" in response.text
    assert stored() == ([], [], [])


def test_a_refused_user_takes_the_mail_with_it(client):
    client.post("/signup", json={"email": EMAIL})
    before = stored()
    assert client.post("/signup", json={"email": EMAIL}).status_code == 409
    assert stored() == before


def test_the_web_process_runs_the_worker(motir_kit):
    with TestClient(api) as client:
        client.post("/signup", json={"email": EMAIL})
        [welcome] = app.jobs.list()
        assert app.jobs.wait(welcome.id, 20).state == "succeeded"

import pytest
from fastapi.testclient import TestClient
from signup import api, app, send_mail


@pytest.fixture
def motir_app():
    return app


def test_a_new_user_gets_a_welcome_and_daily_digests(motir_kit):
    TestClient(api).post("/signup", params={"email": "a@example.com"})
    motir_kit.assert_enqueued(send_mail, to="a@example.com")
    assert [job.payload["subject"] for job in motir_kit.advance(days=2)] == ["Welcome", *["Your digest"] * 2]


def test_the_web_process_runs_the_worker(motir_kit):
    with TestClient(api):
        assert app.jobs.wait(send_mail.enqueue("a@example.com", "Hi"), 20).state == "succeeded"

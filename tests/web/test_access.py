import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import RedirectResponse
from starlette.routing import Mount
from starlette.testclient import TestClient

from motir.domain.errors import InvalidArgument
from motir.web import dashboard, serve_in_background, serving


def mounted(target, **options):
    return TestClient(Starlette(routes=[Mount("/admin/motir", dashboard(target, **options))]))


def test_a_foreign_host_header_is_refused(client):
    hosts = {"localhost:80": 200, "[::1]": 200, "other.invalid": 403, "localhost.other.invalid": 403}
    assert {host: client.get("/", headers={"Host": host}).status_code for host in hosts} == hosts


def test_cross_site_posts_are_refused(app, client, address):
    for headers in (
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/queue/pause", data={"name": "a"}, headers=headers).status_code == 403
    assert app.queues.paused() == []
    client.post("/queue/pause", data={"name": "a"}, headers={"Origin": address})
    assert app.queues.paused() == ["a"]


def test_another_address_needs_a_token(app):
    for token in (None, " "):
        with (
            pytest.raises(InvalidArgument, match="token"),
            serve_in_background(app, 0, host="0.0.0.0", token=token),
        ):
            pass


def test_a_token_is_a_password_or_a_bearer_token(app):
    with serve_in_background(app, 0, token="sesame") as address, httpx.Client(trust_env=False) as client:
        assert client.get(address).status_code == 401
        assert client.get(address, auth=("me", "wrong")).status_code == 401
        assert client.get(address, headers={"Authorization": "Basic ?a"}).status_code == 401
        assert client.get(address, auth=("me", "sesame")).status_code == 200
        assert client.get(address, headers={"Authorization": "Bearer sesame"}).status_code == 200


def test_only_the_default_port_gives_way_when_taken(app, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(serving, "DEFAULT_PORT", port)
        with serve_in_background(app) as address:
            assert httpx.get(address, trust_env=False).status_code == 200
        with pytest.raises(InvalidArgument, match=str(port)), serve_in_background(app, port):
            pass


def test_mounting_needs_a_function_and_obeys_it(app):
    async def staff_only(request):
        return request.headers.get("x-role") == "staff"

    with pytest.raises(InvalidArgument, match="authorize"):
        dashboard(app, authorize=True)
    client = mounted(app, authorize=staff_only)
    assert client.get("/admin/motir/").status_code == 403
    assert client.get("/admin/motir/", headers={"x-role": "staff"}).status_code == 200
    to_login = mounted(app, authorize=lambda _: RedirectResponse("/login"))
    assert to_login.get("/admin/motir/", follow_redirects=False).headers["location"] == "/login"


def test_every_link_and_redirect_keeps_the_prefix(app, hourly):
    hourly("report", "succeeded", "dead")
    client = mounted(app, authorize=lambda _: True)
    page = client.get("/admin/motir/schedule?id=report").text
    assert all(
        link.startswith(("/admin/motir/", "#")) for link in re.findall('(?:href|src|action)="([^"]*)', page)
    )
    assert client.get("/admin/motir/static/dashboard.css").status_code == 200
    back = re.search('name="back" value="([^"]*)', page)[1]
    response = client.post("/admin/motir/schedule/pause", data={"id": "report", "back": back})
    assert (response.url.path, response.status_code) == ("/admin/motir/schedule", 200)


def test_read_only_shows_no_action_and_takes_none(app, hourly):
    job, _ = hourly("report", "succeeded", "dead")
    client = mounted(app, authorize=lambda _: True, read_only=True)
    for path in ("", "schedules", "schedule?id=report", "dead", f"jobs/{job.id}"):
        assert 'method="post"' not in client.get(f"/admin/motir/{path}").raise_for_status().text
    assert client.post(f"/admin/motir/jobs/{job.id}/retry").status_code == 403
    assert app.jobs.get(job.id).state == "dead"


def test_the_command_needs_only_the_database(app, hourly, spawn):
    hourly("report", "succeeded")
    process = spawn("web", "--port", 0).wait_for("Dashboard: http://127.0.0.1:")
    with httpx.Client(base_url=re.search(r"http://\S+", process.output)[0], trust_env=False) as client:
        assert client.post("/schedule/run", data={"id": "report"}).status_code == 303
    assert len(app.jobs.list(state="pending")) == 1
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 0


def test_the_command_names_the_extra_that_it_lacks():
    code = "import sys; sys.modules['starlette'] = None; from motir.cli.main import main; main()"
    ended = subprocess.run([sys.executable, "-c", code, "web"], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "motir[web]" in ended.stderr, "Traceback" in ended.stderr) == (1, True, False)

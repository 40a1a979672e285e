import html
import re

import httpx
import pytest
from sqlalchemy import update

import motir
from motir.models import WorkerLease
from motir.web import serve_in_background
from motir.worker.attempt import describe
from tests.support.apps import at, rows
from tests.support.history import add_jobs


def words(response):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", response.text)).split())


def following(client, response):
    return client.get(html.unescape(re.search('rel="next" href="([^"]+)"', response.text)[1]))


def test_empty_pages_say_so(client):
    for path, text in [
        ("/", "All is well"),
        ("/schedules", "No schedules yet"),
        ("/jobs", "No jobs yet"),
        ("/dead", "No dead jobs"),
    ]:
        assert text in words(client.get(path))


def test_the_overview_says_why_a_schedule_is_overdue(app, client, hourly):
    hourly("report", None, None, None)
    assert "report overdue No worker is alive." in words(client.get("/"))
    for worker, cause in [
        ({"job_ids": ["other"]}, "No live worker declares job 'work'"),
        ({"queues": ["mail"]}, "serves queue 'default'."),
    ]:
        with app.session() as session, session.begin():
            session.execute(update(WorkerLease).values({"concurrency": 1, "job_ids": ["work"]} | worker))
        assert cause in words(client.get("/"))
    app.queues.pause("default")
    assert "Queue 'default' is paused." in words(client.get("/"))
    client.post("/queue/resume", data={"name": "default"})
    assert app.queues.paused() == []


def test_a_fire_without_a_job_leads_to_its_reason(client, hourly):
    hourly("report", "running", None, overlap="skip")
    anchor = re.search(r'href="/schedule\?id=report#(fire-\d+)"', client.get("/schedules").text)[1]
    row = client.get("/schedule?id=report").text.split(f'id="{anchor}"')[1].split("</tr>")[0]
    assert "An earlier fire was still unfinished." in row


def test_jobs_are_filtered_and_paged(app, client):
    ids = add_jobs(app, 60, queue="mail")
    add_jobs(app, 3, queue="other")
    first = client.get("/jobs?queue=mail&state=pending&job_id=")
    shown = [re.findall(r'href="/jobs/(\d+)"', page.text) for page in (first, following(client, first))]
    assert [len(page) for page in shown] == [50, 10]
    assert [int(id) for page in shown for id in page] == sorted(ids, reverse=True)


def test_schedules_are_searched_paged_and_narrowed_to_problems(app, client, hourly):
    hourly("broken", "succeeded", "dead")
    app.schedules.put_many(
        {"id": f"t{n:02}", "job": "work", "cron": "@daily", "catch_up": "all"} for n in range(51)
    )
    last = words(following(client, client.get("/schedules?q=T")))
    assert "t50" in last
    assert "t49" not in last
    problems = words(client.get("/schedules?problems=1"))
    assert "broken" in problems
    assert "t00" not in problems


def test_ids_payloads_and_errors_stay_text(app, client, hourly):
    text = "../\"'><b id=x>{{7*7}}&#?%"
    job, _ = hourly(text, "succeeded", "dead", error=text, kwargs={"text": text}, workspace_id=text)
    add_jobs(app, 1, job_id=text, queue=text, state="dead")
    for path in ("/", "/schedules", "/schedule", "/jobs", "/dead", f"/jobs/{job.id}"):
        page = client.get(path, params={"id": text})
        assert "<b id" not in page.text
        assert text in words(page)


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/jobs/7", 404, "no queued job 7"),
        ("/jobs/seven", 400, "is a number"),
        ("/jobs?before=" + "9" * 30, 400, "is a number"),
        ("/jobs?state=ded", 400, "Did you mean 'dead'?"),
        ("/schedules?q=%00", 400, "control character"),
        ("/schedule?id=gone", 404, "no schedule 'gone'"),
        ("/schedule/run?id=x", 405, "Not Allowed"),
    ],
)
def test_bad_input_gets_one_clear_error(client, path, status, message):
    response = client.get(path)
    assert (response.status_code, message in words(response)) == (status, True)


def test_a_database_that_is_down_is_reported_without_its_password(own_server):
    own_server.stop()
    with serve_in_background(motir.App(own_server.url), 0) as address:
        response = httpx.get(address, trust_env=False)
    assert response.status_code == 503
    assert own_server.password not in response.text


def test_a_backfill_includes_both_ends_in_the_schedules_zone_and_asks_first(app, client, hourly):
    hourly("report")
    form = {
        "id": "report",
        "timezone": "Europe/Berlin",
        "start": "2027-03-01T02:00",
        "end": "2027-03-01T03:00",
    }
    assert "Backfill 2 fires of report?" in words(client.post("/schedule/backfill", data=form))
    assert rows(app) == []
    assert "enqueued 2 jobs" in words(client.post("/schedule/backfill", data=form | {"confirmed": "yes"}))
    assert [row.scheduled_for for row in rows(app)] == [at("2027-03-01 01:00"), at("2027-03-01 02:00")]
    for start in ("soon", "0001-01-01T00:00", "9999-12-31T23:59-12:00", "2027-03-01T04:00"):
        assert client.post("/schedule/backfill", data=form | {"start": start}).status_code == 400


def test_an_error_of_many_lines_is_shown_by_what_happened(client, hourly):
    error = ValueError("no such table\n" + "detail\n" * 100 + "(see the manual)")
    hourly("report", "succeeded", "dead", error=describe(error))
    for path in ("/", "/schedule?id=report", "/dead"):
        assert "ValueError: no such table" in words(client.get(path))
        assert "see the manual" not in words(client.get(path))


def test_retry_all_keeps_to_the_filter_and_asks_first(app, client):
    add_jobs(app, 2, state="dead", queue="mail")
    add_jobs(app, 1, state="dead")
    assert "Retry 2 dead jobs?" in words(client.post("/dead/retry-all", data={"queue": "mail"}))
    assert len(rows(app, state="dead")) == 3
    client.post("/dead/retry-all", data={"queue": "mail", "confirmed": "yes"})
    assert [row.state for row in rows(app)] == ["pending", "pending", "dead"]


def test_an_action_returns_only_to_the_dashboard(client):
    for back, path in [("/jobs?queue=a", "/jobs"), ("//other.invalid", "/"), ("/\\other.invalid", "/")]:
        response = client.post("/queue/pause", data={"name": "a", "back": back}, follow_redirects=False)
        assert response.headers["location"].partition("?")[0] == path

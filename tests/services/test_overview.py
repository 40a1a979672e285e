from datetime import timedelta

import pytest
from sqlalchemy import delete, update

import motir
from motir.repository.sql import leases
from motir.services import overview as service
from motir.services.overview import Overview
from tests.support.apps import at
from tests.support.history import add_jobs, end, tick


@pytest.fixture
def app(make_app, clock):
    app = make_app(clock=clock)
    app.job("work")(lambda: None)
    return app


@pytest.fixture
def overview(app):
    return Overview(app.database, app.clock)


def put(app, id, cron="0 * * * *", catch_up="all", **rules):
    app.schedules.put(id, job="work", cron=cron, catch_up=catch_up, **rules)


def strip(overview, id, count=20):
    return [(f"{f.at:%H}", f.outcome, f.reason) for f in overview.recent_fires([id], count)[id]]


def test_queues_count_each_kind_and_age_the_oldest_of_any_priority(app, overview, clock):
    now = clock.now()
    add_jobs(app, 2, stage="ready", priority=5, run_at=now - timedelta(seconds=10))
    add_jobs(app, 1, stage="ready", priority=-1, run_at=now - timedelta(seconds=90))
    add_jobs(app, 1, stage="limit", limit_key="", run_at=now)
    add_jobs(app, 3, run_at=now + timedelta(hours=1))
    add_jobs(app, 1, state="running", queue="mail")
    add_jobs(app, 2, state="dead", queue="mail")
    add_jobs(app, 1, state="succeeded", queue="mail")
    app.queues.pause("mail")

    assert [
        (q.name, q.due, q.scheduled, q.running, q.dead, q.oldest_due_age, q.paused, q.capped)
        for q in overview.queues()
    ] == [
        ("default", 4, 3, 0, 0, 90, False, ()),
        ("mail", 0, 0, 1, 2, None, True, ()),
    ]


def test_a_capped_count_says_so_and_hides_no_other_queue(app, overview, clock, monkeypatch):
    monkeypatch.setattr(service, "MOST_COUNTED", 3)
    monkeypatch.setattr(service, "MOST_WAITING", 3)
    add_jobs(app, 5, stage="ready", queue="a", run_at=clock.now())
    add_jobs(app, 1, stage="ready", queue="b", run_at=clock.now())
    clock.advance(600)

    assert [(q.due, q.capped) for q in overview.queues()] == [(3, ("due",)), (1, ())]
    assert sorted((u.queue, u.count, u.capped) for u in overview.problems().unclaimed) == [
        ("a", 3, True),
        ("b", 1, False),
    ]


@pytest.mark.parametrize("stage", ["ready", "time"])
def test_an_unclaimed_job_is_found_behind_any_backlog(app, overview, clock, stage):
    app.scheduler().start()
    add_jobs(app, service.MOST_WAITING + 1, stage=stage, run_at=clock.now() - timedelta(hours=2))
    add_jobs(app, 1, stage=stage, job_id="gone", run_at=clock.now() - timedelta(hours=1))
    with app.session() as session, session.begin():
        session.execute(update(leases).values(concurrency=1, job_ids=["work"], queues=None))

    for health in (app.health(), overview.verdict(5)):
        assert not health.ok
        assert [(u.job_id, u.count, u.capped) for u in health.unclaimed] == [("gone", 1, False)]
    quick = overview.problems()
    assert (quick.unclaimed, quick.complete, quick.certain) == ([], False, False)


def test_the_verdict_finds_an_overdue_schedule_that_is_no_suspect(app, overview, clock, monkeypatch):
    monkeypatch.setattr(service, "MOST_JUDGED", 2)
    monkeypatch.setattr(service, "JUDGED_AT_ONCE", 2)
    for id in "abcd":
        put(app, id)
    clock.set(at("2027-03-01 08:00"))
    tick(app)
    for id in "abcd":
        end(app, id, "succeeded")
    assert (overview.verdict(5).ok, overview.verdict(5).certain) == (True, True)
    app.jobs.purge(schedule_id="d")

    assert not app.health().ok
    assert [entry.schedule_id for entry in overview.verdict(5).entries] == overview.unhealthy("", 5) == ["d"]
    assert not overview.problems().certain


def test_the_verdict_stops_once_it_has_enough_to_show(app, overview, clock, monkeypatch):
    monkeypatch.setattr(service, "JUDGED_AT_ONCE", 2)
    for id in "abcde":
        put(app, id)
    clock.advance(4 * 3600)

    verdict = overview.verdict(1)
    assert (verdict.ok, verdict.overdue, verdict.schedules, verdict.complete) == (False, 2, 5, False)
    assert overview.unhealthy("a", 3) == ["b", "c", "d"]


def test_a_bare_scheduler_has_no_slots_and_lapses(app, overview, clock):
    app.scheduler().start()
    assert [(w.slots, w.live, w.running) for w in overview.workers()] == [(0, True, 0)]
    clock.advance(3600)
    assert [w.live for w in overview.workers()] == [False]


@pytest.mark.parametrize("judged", [500, 8], ids=["all judged", "suspects only"])
def test_problems_agree_with_health(app, overview, clock, monkeypatch, judged):
    monkeypatch.setattr(service, "MOST_JUDGED", judged)
    healthy = [f"fine{n}" for n in range(10)]
    for id in (*healthy, "dead", "recovered", "waiting", "cancelled", "paused"):
        put(app, id)
    put(app, "retrying", deadline=60)
    put(app, "slow", deadline=60)
    put(app, "stuck", overlap="skip")
    app.schedules.pause("paused")
    for hour in (7, 8, 9):
        clock.set(at(f"2027-03-01 0{hour}:00"))
        tick(app)
        for id in healthy:
            end(app, id, "succeeded")
        end(app, "dead", "dead" if hour == 9 else "succeeded")
        end(app, "recovered", "dead" if hour == 7 else "succeeded")
        end(app, "retrying", "pending" if hour == 9 else "succeeded")
        end(app, "slow", "running" if hour == 9 else "succeeded")
        end(app, "stuck", "running")
        app.jobs.cancel(schedule_id="cancelled")
    clock.advance(600)

    problems, health = overview.problems(), app.health()
    assert {e.schedule_id for e in problems.entries} == {
        "dead",
        "waiting",
        "cancelled",
        "retrying",
        "slow",
        "stuck",
    }
    assert set(problems.entries) == {entry for entry in health.entries if not entry.ok}
    assert (problems.ok, problems.unclaimed, problems.cut) == (False, health.unclaimed, False)
    assert (problems.schedules, problems.overdue, problems.failing) == (18, 5, 1)
    assert overview.problems(2).cut

    clock.advance(3 * 3600)
    assert overview.problems().complete == (judged == 500)
    assert set(overview.verdict(100).entries) == {e for e in app.health().entries if not e.ok}


def test_each_fire_has_its_outcome(app, overview, clock):
    put(app, "s", catch_up="latest")
    for time, state in [
        ("07:00", "succeeded"),
        ("08:00", "dead"),
        ("10:05", "succeeded"),
        ("11:00", "running"),
    ]:
        clock.set(at(f"2027-03-01 {time}"))
        tick(app)
        end(app, "s", state)
    clock.set(at("2027-03-01 13:00:10"))

    assert strip(overview, "s") == [
        ("07", "succeeded", None),
        ("08", "failed", None),
        ("09", "skipped", "catch_up"),
        ("10", "late", None),
        ("11", "running", None),
        ("12", "missed", None),
        ("13", "pending", None),
    ]
    assert [hour for hour, *_ in strip(overview, "s", 2)] == ["12", "13"]
    (backfilled,) = app.schedules.backfill("s", at("2027-03-01 08:30"), at("2027-03-01 09:30"))
    assert overview.recent_fires(["s"])["s"][2].queued_job == backfilled.id


def test_a_pruned_or_paused_fire_is_not_missed(app, overview, clock):
    put(app, "s")
    clock.set(at("2027-03-01 08:00"))
    tick(app)
    end(app, "s", "succeeded")
    with app.session() as session, session.begin():
        session.execute(delete(motir.JobQueue).filter_by(scheduled_for=at("2027-03-01 07:00")))
    app.schedules.pause("s")
    clock.set(at("2027-03-01 10:30"))
    expected = [("08", "succeeded", None), ("09", "skipped", "paused"), ("10", "skipped", "paused")]

    assert strip(overview, "s") == expected
    app.schedules.resume("s")
    assert strip(overview, "s") == expected


def test_a_schedule_whose_zone_is_gone_still_shows_its_rows(app, overview, clock):
    put(app, "s")
    clock.set(at("2027-03-01 07:00"))
    tick(app)
    with app.session() as session, session.begin():
        session.execute(update(motir.ScheduledJobDefinition).values(timezone="Gone/Away"))

    assert strip(overview, "s") == [("07", "pending", None)]
    assert overview.health_of(["s", "unknown"])["s"].status == "overdue"


def test_activity_is_exact_and_narrows_its_span_when_busy(app, overview, clock, monkeypatch):
    put(app, "s")
    for hour, state in [(7, "succeeded"), (8, "dead"), (12, "succeeded")]:
        clock.set(at(f"2027-03-01 {hour:02}:00"))
        tick(app)
        end(app, "s", state)

    def counted():
        activity = overview.activity()
        return activity.narrowed, [(b.start.hour, b.runs, b.failures) for b in activity.buckets if b.runs]

    assert counted() == (False, [(7, 1, 0), (8, 1, 1), (12, 4, 0)])
    monkeypatch.setattr(service, "MOST_CHARTED", 5)
    assert counted() == (True, [(12, 4, 0)])


def test_schedule_search_takes_its_text_literally(app, overview):
    for id in ("a%b", "aXb", "Tenant:1", "tenant:2"):
        put(app, id)

    assert [s.id for s in overview.search_schedules("%")] == ["a%b"]
    assert [s.id for s in overview.search_schedules("TENANT", after="Tenant:1")] == ["tenant:2"]


@pytest.mark.parametrize("filters", [{"job_id": "rare"}, {"state": "pending"}, {"state": "dead"}, {}])
def test_paging_a_bounded_search_finds_every_job_once(app, overview, monkeypatch, filters):
    monkeypatch.setattr(service, "MOST_SEARCHED", 5)
    for _ in range(3):
        add_jobs(app, 1, job_id="rare")
        add_jobs(app, 6, state="succeeded")
        add_jobs(app, 2, state="dead")
    pages = [overview.search_jobs(limit=2, **filters)]
    while pages[-1].before:
        pages.append(overview.search_jobs(before=pages[-1].before, limit=2, **filters))

    assert [job.id for page in pages for job in page.jobs] == [job.id for job in app.jobs.list(**filters)]

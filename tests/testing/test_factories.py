import pytest

import motir
from motir.testing.factories import JobQueueFactory, JobRunFactory, ScheduledJobDefinitionFactory
from tests.support.apps import at, rows


def test_rows_are_committed_in_the_apps_schema_and_stay_readable(make_app):
    app = make_app(schema="other")
    job = JobQueueFactory(app=app, job_id="daily", state="dead", scheduled_for=at("2027-03-01 07:00"))
    JobRunFactory(app=app, job=job, status="failed", error="Boom")
    schedule = ScheduledJobDefinitionFactory(app=app)

    found = app.jobs.get(job.id)
    assert (found.event_name, found.error, found.finished_at) == ("scheduled.daily", "Boom", job.run_at)
    assert app.schedules.get(schedule.id).job_id == "test.job"


def test_rows_made_in_a_session_follow_its_transaction(app):
    with app.session() as session:
        assert all(job.id for job in JobQueueFactory.create_batch(2, session=session))
        assert JobRunFactory(session=session).id
    assert rows(app) == rows(app, motir.JobRun) == []


def test_build_needs_no_database_and_create_says_that_it_does():
    assert JobQueueFactory.build(state="running").attempts == 1
    with pytest.raises(motir.InvalidArgument, match="Pass app= or session="):
        JobQueueFactory()

"""A past for the read side to look at, written without running a worker."""

from datetime import timedelta

from sqlalchemy import insert, select

import motir


def add_jobs(app, count, **columns):
    with app.session() as session, session.begin():
        statement = insert(motir.JobQueue).returning(motir.JobQueue.id)
        return session.scalars(statement, [{"job_id": "work", **columns}] * count).all()


def tick(app):
    scheduler = app.scheduler()
    scheduler.start()
    return scheduler.tick()


def end(app, schedule_id, state, error="ValueError: boom"):
    """One attempt, now, at each pending job of the schedule. "pending" leaves it waiting for a retry."""
    now = app.clock.now()
    with app.session() as session, session.begin():
        for job in session.scalars(
            select(motir.JobQueue).filter_by(schedule_id=schedule_id, state="pending")
        ):
            job.state, job.started_at, job.attempts = state, now, job.attempts + 1
            if state == "running":
                continue
            if state == "pending":
                job.stage, job.run_at = "time", now + timedelta(hours=1)
            else:
                job.finished_at = now
            failed = state != "succeeded"
            session.add(
                motir.JobRun(
                    job_queue_id=job.id,
                    job_id=job.job_id,
                    event_name=job.event_name,
                    scheduled_for=job.scheduled_for,
                    attempt=job.attempts,
                    status="failed" if failed else "succeeded",
                    error=error if failed else None,
                    started_at=now,
                    finished_at=now,
                )
            )

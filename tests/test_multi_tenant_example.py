import runpy
from pathlib import Path

import motir
from tests.support.apps import at, rows
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[1] / "examples" / "multi_tenant.py"


def test_each_tenant_that_commits_gets_digests_in_its_own_zone(database_url, clock):
    example = runpy.run_path(str(EXAMPLE))
    app, sign_up = example["app"], example["sign_up"]
    with app.override(url=database_url, clock=clock):
        app.migrate()
        with app.session() as session:
            example["Base"].metadata.create_all(session.connection())
            sign_up(session, "acme", "Europe/Berlin")
            sign_up(session, "globex", "America/New_York")
            session.commit()
            sign_up(session, "rolled-back", "Europe/Berlin")

        clock.set(at("2027-03-01 07:05"))
        with app.worker():
            eventually(lambda: len(rows(app, motir.JobRun)) == 3)

        assert {run.result for run in rows(app, motir.JobRun)} == {
            "Digest of 2027-03-01 07:58 CET for acme",
            "Digest of 2027-03-01 01:58 EST for globex",
            "Digest of 2027-03-01 08:00 CET for acme",
        }
        assert [schedule.id for schedule in app.schedules.list()] == ["digest:acme", "digest:globex"]

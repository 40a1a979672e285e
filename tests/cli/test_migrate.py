from motir.repository.revision import HEAD
from tests.support.databases import execute


def test_several_migrations_at_once_all_succeed_and_one_more_changes_nothing(spawn, database_url):
    together = [spawn("migrate") for _ in range(3)]
    assert [process.wait(60) for process in together] == [0, 0, 0]
    again = spawn("migrate")
    assert (again.wait(60), again.output) == (0, f"Schema 'motir' is already at revision {HEAD}.\n")
    assert execute(database_url, "TABLE motir.alembic_version") == [(HEAD,)]


def test_the_sql_needs_no_database_and_can_run_twice(spawn, database_url):
    printing = spawn("migrate", "--sql", "--schema", "Tenant-B", env={"DATABASE_URL": ""})
    assert printing.wait(60) == 0
    for _ in range(2):
        execute(database_url, printing.output)
    assert execute(database_url, 'TABLE "Tenant-B".alembic_version') == [(HEAD,)]

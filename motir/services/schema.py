"""Checking and upgrading an app's schema."""

from sqlalchemy import Connection

from motir.repository.database import Database
from motir.repository.revision import HEAD, current_revision


def require_current(database: Database, connection: Connection) -> None:
    revision = current_revision(connection, database.schema)
    if revision is None:
        raise database.out_of_date("motir's tables are missing")
    if revision < HEAD:
        raise database.out_of_date(f"This motir needs revision {HEAD} of its tables, but finds {revision}")


def migrate(database: Database) -> tuple[str | None, str | None]:
    """The revision before and after."""
    # Alembic is slow to import, and workers never need it.
    from motir.repository.migrating import upgrade_schema

    with database.repository(atomic=True) as repository:
        connection = repository.connection().execution_options(isolation_level="READ COMMITTED")
        before = current_revision(connection, database.schema)
        upgrade_schema(connection, schema=database.schema)
        return before, current_revision(connection, database.schema)

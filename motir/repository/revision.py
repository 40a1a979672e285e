"""Which revision of the schema this code needs, checked without loading Alembic."""

from sqlalchemy import Connection, column, exists, select, table

# Revisions are numbered in order. A later one is accepted, so that old workers outlive a migration.
HEAD = "0002"
VERSION_TABLE = "alembic_version"

_TABLES = table("pg_tables", column("schemaname"), column("tablename"), schema="pg_catalog")


def current_revision(connection: Connection, schema: str) -> str | None:
    # Not to_regclass: its cache would miss a table that was committed while this transaction waited.
    found = exists().where(_TABLES.c.schemaname == schema, _TABLES.c.tablename == VERSION_TABLE)
    if not connection.scalar(select(found)):
        return None
    version: str | None = connection.scalar(
        select(table(VERSION_TABLE, column("version_num"), schema=schema))
    )
    return version

"""Which revision of the schema this code needs, checked without loading Alembic."""

from sqlalchemy import Connection, column, func, select, table

# Revisions are numbered in order. A later one is accepted, so that old workers outlive a migration.
HEAD = "0002"
VERSION_TABLE = "alembic_version"


def current_revision(connection: Connection, schema: str) -> str | None:
    name = func.concat(func.quote_ident(schema), ".", VERSION_TABLE)
    if connection.scalar(select(func.to_regclass(name))) is None:
        return None
    version: str | None = connection.scalar(
        select(table(VERSION_TABLE, column("version_num"), schema=schema))
    )
    return version

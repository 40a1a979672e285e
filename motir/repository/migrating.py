"""Applying the Alembic revisions that ship in the package.

Each revision takes `op` and the schema as arguments. Alembic's global `op` is never touched, so this
can run inside a revision of the application's own.
"""

import io
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, MigrationStep
from alembic.script import Script, ScriptDirectory
from sqlalchemy import Connection, func, inspect, select
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateSchema

from motir.domain.bounds import check_schema
from motir.domain.errors import InvalidArgument
from motir.repository.revision import HEAD, VERSION_TABLE, current_revision

LOCATION = Path(__file__).parent.parent / "migrations"


def upgrade_schema(connection: Connection, revision: str = "head", *, schema: str = "motir") -> None:
    """Bring motir's schema up to a revision, in the connection's transaction. A later one is left alone."""
    target = _checked(revision)

    def steps(directory: ScriptDirectory, current: str) -> list[Any]:
        scripts = [script for script in _scripts(directory) if current < script.revision <= target]
        return [MigrationStep.upgrade_from_script(directory.revision_map, script) for script in scripts]

    _migrate(connection, schema, steps)


def downgrade_schema(connection: Connection, revision: str, *, schema: str = "motir") -> None:
    """Take motir's schema back to a revision. "base" drops its tables, with all that they hold."""
    target = _checked(revision)

    def steps(directory: ScriptDirectory, current: str) -> list[Any]:
        if current > HEAD:
            raise InvalidArgument(
                f"Schema {schema!r} is at revision {current}, and this motir knows none after {HEAD}. "
                "Downgrade with the newer motir that upgraded it."
            )
        scripts = [script for script in reversed(_scripts(directory)) if target < script.revision <= current]
        return [MigrationStep.downgrade_from_script(directory.revision_map, script) for script in scripts]

    _migrate(connection, schema, steps)


def outside_schema(schema: str = "motir") -> Callable[[str | None, str, Any], bool]:
    """An `include_name` for an Alembic environment with `include_schemas=True`: all but motir's schema."""
    return lambda name, kind, _: (kind, name) != ("schema", schema)


def upgrade_script(schema: str) -> str:
    """SQL that brings any revision, or an empty database, to the newest. It can run twice, or at once."""
    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    name = dialect.identifier_preparer.quote_schema(check_schema(schema))
    version = f"{name}.{VERSION_TABLE}"
    parts = [
        "BEGIN ISOLATION LEVEL READ COMMITTED;",
        f"SELECT pg_advisory_xact_lock({_lock(schema)});",
        f"CREATE SCHEMA IF NOT EXISTS {name};",
        f"CREATE TABLE IF NOT EXISTS {version} (version_num VARCHAR(32) NOT NULL, "
        f"CONSTRAINT {VERSION_TABLE}_pkc PRIMARY KEY (version_num));",
    ]
    for script in _scripts(ScriptDirectory(str(LOCATION))):
        body = io.StringIO()
        options = {"as_sql": True, "output_buffer": body, "literal_binds": True}
        script.module.upgrade(Operations(MigrationContext.configure(dialect=dialect, opts=options)), schema)
        parts.append(
            "DO $motir$ BEGIN\n"
            f"IF NOT EXISTS (SELECT FROM {version} WHERE version_num >= '{script.revision}') THEN\n\n"
            f"{body.getvalue()}DELETE FROM {version};\n"
            f"INSERT INTO {version} VALUES ('{script.revision}');\n\n"
            "END IF;\nEND $motir$;"
        )
    return "\n\n".join([*parts, "COMMIT;\n"])


def _migrate(connection: Connection, schema: str, steps: Callable[[ScriptDirectory, str], list[Any]]) -> None:
    if not isinstance(connection, Connection):
        raise InvalidArgument(
            "motir migrates over a live Connection, such as op.get_bind(). For offline SQL, "
            "run: motir migrate --sql"
        )
    # Held to the end of the transaction: whoever comes second finds the work done.
    connection.execute(select(func.pg_advisory_xact_lock(_lock(check_schema(schema)))))
    planned = steps(ScriptDirectory(str(LOCATION)), current_revision(connection, schema) or "")
    if not planned:
        return
    if not inspect(connection).has_schema(schema):
        connection.execute(CreateSchema(schema))
    options = {"fn": lambda *_: planned, "version_table": VERSION_TABLE, "version_table_schema": schema}
    context = MigrationContext.configure(connection, opts=options)
    context.run_migrations(op=Operations(context), schema=schema)


def _scripts(directory: ScriptDirectory) -> list[Script]:
    return sorted(directory.walk_revisions(), key=lambda script: script.revision)


def _checked(revision: str) -> str:
    known = {"base": "", "head": HEAD} | {
        s.revision: s.revision for s in _scripts(ScriptDirectory(str(LOCATION)))
    }
    if revision not in known:
        raise InvalidArgument(f"This motir has no revision {revision!r}. It has: {', '.join(known)}.")
    return known[revision]


def _lock(schema: str) -> int:
    return 0x6D6F << 32 | zlib.crc32(schema.encode())

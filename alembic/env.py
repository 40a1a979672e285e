"""For the `alembic` command, when writing a revision. Users run `motir migrate`."""

import os
from typing import Any

from alembic import context
from alembic.operations import Operations
from sqlalchemy import NullPool, create_engine
from sqlalchemy.schema import CreateSchema

from motir.models import SCHEMA, Base
from motir.repository.urls import psycopg2_url


def number_in_order(_: Any, __: Any, directives: list[Any]) -> None:
    """motir compares revisions as text, so a random id would be applied out of turn."""
    directives[0].rev_id = f"{int(context.script.get_current_head() or 0) + 1:04}"


url = psycopg2_url(context.config.get_main_option("sqlalchemy.url") or os.environ["DATABASE_URL"])

with create_engine(url, poolclass=NullPool).begin() as connection:
    connection.execute(CreateSchema(SCHEMA, if_not_exists=True))
    context.configure(
        connection,
        target_metadata=Base.metadata,
        version_table_schema=SCHEMA,
        process_revision_directives=number_in_order,
        include_schemas=True,
        include_name=lambda name, kind, _: kind != "schema" or name == SCHEMA,
    )
    context.run_migrations(op=Operations(context.get_context()), schema=SCHEMA)

"""For the `alembic` command, when writing a revision. Users run `motir migrate`."""

import os

from alembic import context
from alembic.operations import Operations
from sqlalchemy import NullPool, create_engine
from sqlalchemy.schema import CreateSchema

from motir.models import SCHEMA, Base
from motir.repository.urls import psycopg2_url

url = psycopg2_url(context.config.get_main_option("sqlalchemy.url") or os.environ["DATABASE_URL"])

with create_engine(url, poolclass=NullPool).begin() as connection:
    connection.execute(CreateSchema(SCHEMA, if_not_exists=True))
    context.configure(
        connection,
        target_metadata=Base.metadata,
        version_table_schema=SCHEMA,
        include_schemas=True,
        include_name=lambda name, kind, _: kind != "schema" or name == SCHEMA,
    )
    context.run_migrations(op=Operations(context.get_context()), schema=SCHEMA)

"""Prepared forms of the few statements whose planning costs more than their work.

They are used only on motir's own autocommit connections, and only where those lead straight to a
server process. Through a pooler, or on the application's Engine, nothing is left on a connection.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

from psycopg2 import Error
from psycopg2.errors import ReadOnlySqlTransaction
from sqlalchemy import ClauseElement, Connection, func, select
from sqlalchemy.dialects.postgresql import psycopg2
from sqlalchemy.exc import DBAPIError

from motir.models import SCHEMA

# The execution option that marks motir's own autocommit connections.
MAY_PREPARE = "motir_may_prepare"

# A kept plan outlives the table size that it was made for, so it must be the one that suits any size.
_BY_INDEX = (
    "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off; "
    "SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off; "
)


class _Form(NamedTuple):
    prepare: str
    execute: str
    parameters: list[str]


def behind_pooler(connection: Connection) -> bool:
    """A pooler greets its client with a process id of its own making. Needs psycopg2."""
    driver: Any = connection.connection.driver_connection
    return bool(connection.scalar(select(func.pg_backend_pid())) != driver.get_backend_pid())


def run_prepared(
    connection: Connection, statement: ClauseElement, schema: str, values: Mapping[str, Any]
) -> Sequence[Any] | None:
    """None if this connection takes no prepared statements."""
    if MAY_PREPARE not in connection.get_execution_options():
        return None
    known = connection.info  # emptied when the connection is replaced
    if MAY_PREPARE not in known:
        known[MAY_PREPARE] = not behind_pooler(connection)
    if not known[MAY_PREPARE]:
        return None
    form = _form(statement, schema)
    if form.execute not in known:
        connection.exec_driver_sql(form.prepare)
        known[form.execute] = True
    arguments = [values[name] for name in form.parameters]
    if connection.dispatch.before_cursor_execute or connection.dispatch.after_cursor_execute:
        return connection.exec_driver_sql(form.execute, tuple(arguments)).all()
    return _fetch(connection, form.execute, arguments)


def _fetch(connection: Connection, sql: str, values: list[Any]) -> list[tuple[Any, ...]]:
    """On the driver's cursor, since building a Result takes a tenth of an enqueue. No event fires."""
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor:
            cursor.execute(sql, values)
            rows: list[tuple[Any, ...]] = cursor.fetchall()
            return rows
    except Error as error:
        lost = bool(driver.closed) or isinstance(error, ReadOnlySqlTransaction)
        if lost:
            connection.invalidate()
            connection.engine.dispose()  # the pool's other connections lead to the same server
        raise DBAPIError.instance(sql, None, error, Error, connection_invalidated=lost) from error


@cache
def _form(statement: ClauseElement, schema: str) -> _Form:
    compiled: Any = statement.compile(
        dialect=psycopg2.dialect(paramstyle="numeric_dollar"),  # type: ignore[no-untyped-call]
        schema_translate_map={SCHEMA: schema},
        render_schema_translate=True,
    )
    name = "motir_" + blake2b(str(compiled).encode(), digest_size=8).hexdigest()
    parameters = [parameter.removeprefix("p_") for parameter in compiled.positiontup]
    settings = "" if statement.is_dml else _BY_INDEX
    execute = f"{settings}EXECUTE {name}({', '.join(['%s'] * len(parameters))})"
    return _Form(f"PREPARE {name} AS {compiled}", execute, parameters)

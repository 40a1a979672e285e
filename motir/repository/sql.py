"""The pieces that statements share: tables, parameters, batches and time.

Hot statements are built once and take only parameters. A batch travels as one array literal for each
column, so that its size changes neither the statement nor, on any driver, the cost of binding it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any
from typing import cast as as_type

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    CursorResult,
    DateTime,
    Double,
    Executable,
    Integer,
    Interval,
    Select,
    Table,
    Text,
    and_,
    any_,
    bindparam,
    cast,
    column,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import TypeEngine

from motir import models
from motir.domain.states import JobState, Stage
from motir.repository.prepared import run_prepared

Expression = ColumnElement[Any]
Kind = TypeEngine[Any]
if TYPE_CHECKING:
    Query = Select[*tuple[Any, ...]]
    Rows = CursorResult[*tuple[Any, ...]]
else:
    Query, Rows = Select, CursorResult

TEXT, INT, BIGINT, BOOL, JSON = Text(), Integer(), BigInteger(), Boolean(), JSONB()
FLOAT: Double[float] = Double()
TIME = DateTime(timezone=True)

queue = as_type(Table, models.JobQueue.__table__)
ledger = as_type(Table, models.JobRun.__table__)
schedules = as_type(Table, models.ScheduledJobDefinition.__table__)
versions = as_type(Table, models.ScheduleVersion.__table__)
drops = as_type(Table, models.DroppedFires.__table__)
leases = as_type(Table, models.WorkerLease.__table__)
known_jobs = as_type(Table, models.KnownJob.__table__)
paused_queues = as_type(Table, models.PausedQueue.__table__)
gates = as_type(Table, models.Gate.__table__)


class Subject:
    """The base of each part of the repository: it runs statements in the app's schema."""

    def __init__(self, connection: Callable[[], Connection], schema: str) -> None:
        self._connection = connection
        self._schema = schema
        self._options = {"schema_translate_map": {models.SCHEMA: schema}}

    def _run(self, statement: Executable, **values: Any) -> Rows:
        # The prefix keeps a parameter from being taken for a column to set. The channel is the schema.
        parameters = {f"p_{name}": value for name, value in values.items()} | {"p_channel": self._schema}
        return self._connection().execute(statement, parameters, execution_options=self._options)

    def _run_prepared(self, statement: Any, **values: Any) -> Sequence[Any]:
        """For a cached statement with no join whose plan could depend on the size of a table."""
        values["channel"] = self._schema
        rows = run_prepared(self._connection(), statement, self._schema, values)
        return self._run(statement, **values).all() if rows is None else rows


def param(name: str, kind: Kind = TEXT) -> Expression:
    """A typed parameter. JSON and arrays are passed as text."""
    if isinstance(kind, JSONB | ARRAY):
        return cast(param(name), kind)
    return cast(bindparam(f"p_{name}", type_=kind), kind)


def word(value: str | int) -> Expression:
    """One of motir's own constants, written into the SQL so that partial indexes match on every driver."""
    if isinstance(value, int):
        return literal_column(str(value), INT)
    return literal_column(f"'{value}'", TEXT)


def seconds(amount: Expression) -> Expression:
    product: Expression = amount.op("*", return_type=Interval())(literal_column("interval '1 second'"))
    return product


# The injected clock's time, or with None the database's own.
NOW: Expression = func.coalesce(param("now", TIME), func.statement_timestamp(), type_=TIME)


def in_state(table: Any, *states: JobState) -> Expression:
    state: Expression = table.c.state
    return state.in_([word(one) for one in states])


def pending_at(table: Any, stage: Stage) -> Expression:
    """With what each stage implies spelled out, so that the planner sees which index holds the rows."""
    implied = {Stage.TURN: [table.c.serial], Stage.LIMIT: [table.c.limit_key.is_not(None)]}
    return and_(in_state(table, JobState.PENDING), table.c.stage == word(stage), *implied.get(stage, ()))


def array_param(name: str, kind: Kind) -> Expression:
    # In a subquery, so that the planner assumes a few elements and looks each up by index.
    return select(param(name, ARRAY(kind))).scalar_subquery()


def batch(name: str, columns: Mapping[str, Kind]) -> TableValuedAlias:
    """Rows from the parameters that `batch_values` makes. A short column is padded with NULL."""
    arrays = [array_param(key, kind) for key, kind in columns.items()]
    rows = func.unnest(*arrays).table_valued(*(column(key, kind) for key, kind in columns.items()))
    return rows.render_derived(name)


def batch_values(columns: Mapping[str, Kind], rows: Sequence[Sequence[Any]]) -> dict[str, str]:
    by_column: Iterable[Sequence[Any]] = zip(*rows, strict=True) if rows else [()] * len(columns)
    return {
        key: array_literal(values, kind)
        for (key, kind), values in zip(columns.items(), by_column, strict=True)
    }


def array_literal(values: Iterable[Any], kind: Kind = TEXT) -> str:
    if kind is TEXT or kind is JSON:
        items = [
            "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
            for text in values
        ]
        return "{" + ",".join(items) + "}"
    return "{" + msgspec.json.encode(list(values))[1:-1].decode() + "}"


def listed(value: Expression, name: str) -> Expression:
    """Whether the value is in a text array parameter. IS TRUE makes it a hashed filter, never a join."""
    return value.in_(select(func.unnest(param(name, ARRAY(TEXT))))).is_(true())


def among(value: Expression, rows: Query) -> Expression:
    """Like IN, but always by index, whatever the statistics say."""
    return value == any_(func.array(rows.scalar_subquery()))


def first(rows: Query, count: Expression) -> Query:
    """The first rows in index order.

    With a LIMIT that it can read, the planner sorts the whole backlog whenever stale statistics say that
    it is small. With one that it cannot, it favours the scan that starts soonest.
    """
    return rows.limit(select(count).scalar_subquery())

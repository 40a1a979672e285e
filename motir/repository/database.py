"""Connections: made at first use, never shared across a fork, and with errors that say what to do."""

import inspect
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import psycopg2
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.orm import Session

from motir.domain.errors import DatabaseNotConfigured, DatabaseUnavailable, InvalidArgument, SchemaOutOfDate
from motir.models import SCHEMA
from motir.repository.job_queue import JobQueueRepository, SyncSession
from motir.repository.prepared import MAY_PREPARE
from motir.repository.urls import describe, psycopg2_url

# The URL's own parameters win over these.
CONNECT_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
    "fallback_application_name": "motir",
    "client_encoding": "utf8",
}
_PING_AFTER = 0.5

_READ_ONLY = "25006"
_UNAVAILABLE = ("08", "28", "3D", "53", "57P", _READ_ONLY, "42501")
_NO_SCHEMA = ("42P01", "3F000", "42703")
_NO_TABLES = "motir's tables are missing or out of date"


class Repositories(Protocol):
    """Opens a repository in the caller's transaction if there is one, else as `Database.repository` does."""

    def __call__(
        self, session: SyncSession | None = None, *, atomic: bool = False
    ) -> AbstractContextManager[JobQueueRepository]: ...


class Database:
    """One schema in one database."""

    def __init__(self, target: str | URL | Engine, schema: str) -> None:
        self.schema = schema
        self._pid = os.getpid()
        if isinstance(target, Engine):
            if target.dialect.name != "postgresql":
                raise DatabaseNotConfigured(f"motir needs PostgreSQL, but the Engine is for {target.name!r}.")
            self._engine = target
            self._autocommit: Engine = target.execution_options(isolation_level="AUTOCOMMIT")
        else:
            url = psycopg2_url(getattr(target, "url", target))
            self._engine = _own_engine(url)
            self._autocommit = _own_engine(
                url, isolation_level="AUTOCOMMIT", execution_options={MAY_PREPARE: True}
            )
        self._owned = self._engine is not target
        self.url = self._engine.url
        self._in_hand: deque[tuple[Connection, float]] = deque()

    def connect(self, *, autocommit: bool = True) -> Connection:
        self._leave_parents_connections()
        try:
            return (self._autocommit if autocommit else self._engine).connect()
        except DBAPIError as error:
            raise self._unavailable(error) from None

    def session(self) -> Session:
        """For the user's own queries on the models."""
        self._leave_parents_connections()
        return Session(self._engine.execution_options(schema_translate_map={SCHEMA: self.schema}))

    @contextmanager
    def repository(self, *, atomic: bool = False) -> Iterator[JobQueueRepository]:
        """Each statement commits, or with `atomic` all do."""
        try:
            connection = self.connect(autocommit=False) if atomic else self._take()
            try:
                yield JobQueueRepository(connection, self.schema)
            except BaseException:
                connection.close()
                raise
            if self._owned and not (atomic or self._in_hand):
                self._in_hand.append((connection, time.monotonic()))
            else:
                with connection:
                    connection.commit()
        except DBAPIError as error:
            self._explain(error)
            raise

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """For work on a connection from `connect`."""
        try:
            yield
        except DBAPIError as error:
            self._explain(error)
            raise

    def for_listening(self, url: str | None) -> "Database":
        """Notifications are read through psycopg2, whatever driver the application's Engine has."""
        same = url is None and self._engine.driver == "psycopg2"
        return self if same else Database(url or self.url, self.schema)

    def out_of_date(self, cause: str) -> SchemaOutOfDate:
        return _out_of_date(cause, self.schema, self.url)

    def close(self) -> None:
        if self._owned:
            self._leave_parents_connections()
            while self._in_hand:
                self._in_hand.pop()[0].close()
            self._engine.dispose()
            self._autocommit.dispose()

    def _take(self) -> Connection:
        """One connection stays in hand between calls: going through the pool adds a fifth to an enqueue."""
        self._leave_parents_connections()
        try:
            connection, since = self._in_hand.pop()
        except IndexError:
            return self.connect()
        if time.monotonic() - since < _PING_AFTER:
            return connection
        connection.close()
        return self.connect()

    def _explain(self, error: DBAPIError) -> None:
        code = sqlstate(error.orig)
        if code in _NO_SCHEMA:
            raise self.out_of_date(_NO_TABLES) from None
        if error.connection_invalidated or code.startswith(_UNAVAILABLE):
            raise self._unavailable(error) from None

    def _unavailable(self, error: DBAPIError) -> DatabaseUnavailable:
        cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
        return DatabaseUnavailable(
            f"Cannot use the database {describe(self.url)}: {cause}. Check the URL, "
            "and that the server is up."
        )

    def _leave_parents_connections(self) -> None:
        if self._pid != os.getpid():
            self._in_hand.clear()
            self._engine.dispose(close=False)
            self._autocommit.dispose(close=False)
            self._pid = os.getpid()


@contextmanager
def callers_repository(session: SyncSession, schema: str) -> Iterator[JobQueueRepository]:
    """In the caller's transaction, which needs no URL. Its connection's errors pass through."""
    if inspect.iscoroutinefunction(getattr(session, "commit", None)):
        raise InvalidArgument(
            f"session is an {type(session).__name__}. Await this call's _async form, such as enqueue_async."
        )
    if not isinstance(session, Connection) and not callable(getattr(session, "get_bind", None)):
        raise InvalidArgument(f"session must be a SQLAlchemy Session or Connection, not {session!r}.")
    try:
        yield JobQueueRepository(session, schema)
    except DBAPIError as error:
        if sqlstate(error.orig) not in _NO_SCHEMA:
            raise
        bind = session if isinstance(session, Connection) else session.get_bind()
        raise _out_of_date(_NO_TABLES, schema, bind.engine.url) from None


def _out_of_date(cause: str, schema: str, url: URL) -> SchemaOutOfDate:
    option = "" if schema == SCHEMA else f" --schema {schema!r}"
    return SchemaOutOfDate(f"{cause} in schema {schema!r} of {describe(url)}. Run: motir migrate{option}")


def sqlstate(error: BaseException | None) -> str:
    return str(getattr(error, "pgcode", None) or getattr(error, "sqlstate", None) or "")


class _OwnedByOneProcess(psycopg2.extensions.connection):
    """A forked child that collects or drops its parent's connection must not end the parent's session."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._pid = os.getpid()

    def close(self) -> None:
        if self._pid == os.getpid():
            super().close()


def _own_engine(url: URL, **options: Any) -> Engine:
    defaults = {name: value for name, value in CONNECT_DEFAULTS.items() if name not in url.query}
    arguments = {**defaults, "connection_factory": _OwnedByOneProcess}
    engine = create_engine(
        url, connect_args=arguments, hide_parameters=True, use_native_hstore=False, **options
    )

    @event.listens_for(engine, "checkout")
    def ping_if_idle(connection: Any, record: Any, _: Any) -> None:
        # A ping before every use would nearly double the cost of an enqueue.
        now = time.monotonic()
        idle, record.info["used"] = now - record.info.get("used", now), now
        if idle > _PING_AFTER:
            try:
                engine.dialect.do_ping(connection)
            except psycopg2.Error as error:
                raise DisconnectionError from error

    @event.listens_for(engine, "handle_error")
    def leave_a_standby(context: ExceptionContext) -> None:
        if sqlstate(context.original_exception) == _READ_ONLY:
            context.is_disconnect = True

    return engine

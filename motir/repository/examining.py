"""What the server says about itself: its role, its open transactions, and whether NOTIFY gets through."""

import selectors
from typing import Any, NamedTuple

from sqlalchemy import column, extract, func, null, select, table

from motir.repository.notifications import notify
from motir.repository.sql import FLOAT, Subject, word

_sessions = table(
    "pg_stat_activity",
    *map(column, ("pid", "usename", "application_name", "datname", "state", "backend_type", "xact_start")),
    *map(column, ("backend_xid", "backend_xmin")),
).c
_prepared = table("pg_prepared_xacts", *map(column, ("gid", "owner", "prepared", "transaction"))).c
_slots = table("pg_replication_slots", column("slot_name"), column("xmin")).c


class Holder(NamedTuple):
    """Something that keeps old row versions alive. `name` is a process id, or a name of that `kind`.

    `seconds` is None where the server does not tell, as for another role's session. `behind` counts the
    transactions since its snapshot, and is None if it holds none.
    """

    kind: str
    name: str
    role: str | None
    application: str | None
    state: str | None
    seconds: float | None
    behind: int | None


def _seconds_since(time: Any) -> Any:
    return extract("epoch", func.clock_timestamp() - time).cast(FLOAT)


# The query's text is left out: it may hold a password.
_HOLDERS = {
    "session": select(
        _sessions.pid,
        _sessions.usename,
        _sessions.application_name,
        _sessions.state,
        _seconds_since(_sessions.xact_start),
        func.greatest(func.age(_sessions.backend_xid), func.age(_sessions.backend_xmin)),
    ).where(
        _sessions.pid != func.pg_backend_pid(),
        _sessions.backend_type.is_distinct_from("autovacuum worker"),
        _sessions.xact_start.is_not(None)
        | func.coalesce(_sessions.backend_xid, _sessions.backend_xmin).is_not(None),
        # Another database's session matters only once it writes. A standby's feedback has no database.
        (func.coalesce(_sessions.datname, func.current_database()) == func.current_database())
        | _sessions.backend_xid.is_not(None),
    ),
    "prepared transaction": select(
        _prepared.gid,
        _prepared.owner,
        null(),
        null(),
        _seconds_since(_prepared.prepared),
        func.age(_prepared.transaction),
    ),
    "replication slot": select(_slots.slot_name, null(), null(), null(), null(), func.age(_slots.xmin)).where(
        _slots.xmin.is_not(None)
    ),
}


class Examining(Subject):
    """Reads that need none of motir's tables."""

    def version(self) -> str:
        return str(self._run(select(func.current_setting("server_version"))).scalar_one()).split()[0]

    def read_only(self) -> bool:
        return bool(self._run(select(func.current_setting("transaction_read_only") == "on")).scalar())

    def holders(self) -> list[Holder]:
        return [
            Holder(kind, str(name), *rest)
            for kind, statement in _HOLDERS.items()
            for name, *rest in self._run(statement)
        ]

    def announce(self) -> None:
        """A NOTIFY that, unlike a worker's wake-up, never gives way to another."""
        self._run(select(notify(word(""))))

    def hears(self, within: float) -> bool:
        """Whether a notification reaches this connection in so many seconds. Needs psycopg2."""
        driver: Any = self._connection().connection.driver_connection
        with selectors.DefaultSelector() as selector:
            selector.register(driver, selectors.EVENT_READ)
            if not driver.notifies and selector.select(within):
                driver.poll()
        return bool(driver.notifies)

"""NOTIFY, which only lowers latency: polling finds whatever a lost one would have announced."""

from sqlalchemy import case, cast, func, select, text

from motir.domain.states import Wake
from motir.repository.prepared import behind_pooler
from motir.repository.sql import BIGINT, Expression, Subject, param, word

_LOCK_SPACE = 0x6D6F7469 << 32


def notify(wake: Expression) -> Expression:
    return func.pg_notify(param("channel"), wake)


def notify_politely(wake: Expression) -> Expression:
    """A NOTIFY for the application's transactions, evaluated once in a statement.

    Transactions that notify commit one at a time, each through its own flush. So of those that began
    in the same 50 ms, only one at a time notifies; a worker that is woken looks again soon after.
    """
    span = cast(func.date_part(word("epoch"), func.transaction_timestamp()) * word(20), BIGINT)
    return select(
        case((func.pg_try_advisory_xact_lock(word(_LOCK_SPACE) + span), notify(wake)))
    ).scalar_subquery()


_NOTIFY = select(notify_politely(param("wake")))


class Notifications(Subject):
    """Wakes the workers when the transaction commits."""

    def send(self, wake: Wake) -> None:
        self._run(_NOTIFY, wake=wake.value)

    def listen(self) -> None:
        channel = self._connection().dialect.identifier_preparer.quote_identifier(self._schema)
        self._run(text(f"LISTEN {channel}"))

    def behind_pooler(self) -> bool:
        return behind_pooler(self._connection())

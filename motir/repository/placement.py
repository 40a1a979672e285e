"""Where a pending row waits: the rules that every statement which makes one follows."""

from sqlalchemy import case, func

from motir.domain.bounds import MAX_NAME_LENGTH
from motir.domain.states import Stage
from motir.repository.sql import TEXT, Expression, word


def stage_when_due(limit_key: Expression | None, serial: Expression | None = None) -> Expression:
    stage = word(Stage.READY)
    if limit_key is not None:
        stage = case((limit_key.is_not(None), word(Stage.LIMIT)), else_=stage)
    return stage if serial is None else case((serial, word(Stage.TURN)), else_=stage)


def limit_key_of(payload: Expression, limit_by: Expression) -> Expression:
    """The argument that `limit_by` names, as text; '' if there is none; NULL for a job without limits."""
    argument = payload.op("->>", return_type=TEXT)(limit_by)
    return case((limit_by.is_not(None), func.left(func.coalesce(argument, word("")), word(MAX_NAME_LENGTH))))

"""How an operator's command reaches the database, with none of the application's code."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from motir.cli import options
from motir.domain.errors import DatabaseUnavailable

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.services.overview import Overview

Timeout = Annotated[
    float, typer.Option(envvar="MOTIR_TIMEOUT", metavar="SECONDS", help="How long to wait for each answer.")
]
PATIENCE = 15.0


@contextmanager
def connected(url: str | None, schema: str, timeout: float, *, migrated: bool = True) -> Iterator["App"]:
    from sqlalchemy.exc import DBAPIError

    from motir.app.application import App
    from motir.domain.bounds import one_line
    from motir.domain.clock import as_seconds
    from motir.repository.patience import waiting_at_most
    from motir.services.schema import require_current

    app = App(url, schema=schema)
    try:
        with waiting_at_most(min(as_seconds("--timeout", timeout), 86_400)):
            if migrated:
                with app.database.repository() as repository:
                    require_current(app.database, repository.connection())
            yield app
    except DBAPIError as error:
        cause = one_line(str(error.orig).strip().partition("\n")[0])
        raise DatabaseUnavailable(f"The database refused: {cause}. Try: motir doctor") from None
    finally:
        app.close()


def overview(app: "App") -> "Overview":
    from motir.services.overview import Overview

    return Overview(app.database, app.clock)


def _where(url: options.Url = None, schema: options.Schema = "motir", timeout: Timeout = PATIENCE) -> None:
    """The options that `with_app` adds."""


def with_app(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command an app as its first argument, and in its place --url, --schema and --timeout."""

    @functools.wraps(command)
    def run(*, url: str | None, schema: str, timeout: float, **given: Any) -> None:
        with connected(url, schema, timeout) as app:
            command(app, **given)

    parameters = [*inspect.signature(command).parameters.values()][1:]
    parameters += inspect.signature(_where).parameters.values()
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run

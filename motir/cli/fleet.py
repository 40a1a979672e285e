"""`motir queues` and `motir workers`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from motir.cli import options, output
from motir.cli.connecting import PATIENCE, Timeout, connected, overview, with_app
from motir.cli.output import ROWS, Json, Limit, Row
from motir.domain.errors import InvalidArgument, NotFound, did_you_mean
from motir.domain.phrases import counted
from motir.domain.spans import span

if TYPE_CHECKING:
    from motir.app.application import App
    from motir.domain.overview import QueueSummary, WorkerSummary

queues = typer.Typer()

QueueName = Annotated[str, typer.Argument(metavar="NAME")]

_COUNTS = ("due", "scheduled", "running", "dead")


@queues.callback(invoke_without_command=True)
def list_queues(
    context: typer.Context,
    limit: Limit = ROWS,
    as_json: Json = False,
    url: options.Url = None,
    schema: options.Schema = "motir",
    timeout: Timeout = PATIENCE,
) -> None:
    """List queues, or pause or resume one."""
    if verb := context.invoked_subcommand:
        # Ignoring them would pause a queue in another database than the one that was named.
        if (url, schema) != (None, "motir"):
            raise InvalidArgument(f"Put --url and --schema last: motir queues {verb} NAME --schema ...")
        return
    with connected(url, schema, timeout) as app:
        found = overview(app).queues()
    if as_json:
        output.print_json(found[:limit])
    else:
        print_queues(found[:limit])
    output.more(found, limit)


def print_queues(found: Sequence["QueueSummary"]) -> None:
    if not found:
        output.say("There are no queues yet.")
        return
    output.table(("QUEUE", "STATE", *map(str.upper, _COUNTS), "LONGEST WAIT"), map(_queue_row, found))


def _queue_row(queue: "QueueSummary") -> Row:
    counts = (f"{getattr(queue, name):,}{'+' if name in queue.capped else ''}" for name in _COUNTS)
    wait = None if queue.oldest_due_age is None else span(queue.oldest_due_age)
    return Row((queue.name, "paused" if queue.paused else "open", *counts, wait))


@queues.command()
@with_app
def pause(
    app: "App",
    name: QueueName,
    new: Annotated[bool, typer.Option("--new", help="Even if no job has used the name yet.")] = False,
) -> None:
    """Claim nothing from it. Running jobs finish."""
    if not new:
        _known(app, name, " Add --new to pause it all the same.")
    app.queues.pause(name)
    output.say(f"Paused queue {name}. Undo it: {output.command(app.schema, 'queues resume', name)}")


@queues.command()
@with_app
def resume(app: "App", name: QueueName) -> None:
    """Let workers claim from it again."""
    was_paused = _known(app, name).paused
    app.queues.resume(name)
    output.say(f"Resumed queue {name}." if was_paused else f"Queue {name} was not paused.")


def _known(app: "App", name: str, advice: str = "") -> "QueueSummary":
    found = {queue.name: queue for queue in overview(app).queues()}
    if name not in found:
        raise NotFound(f"No job uses a queue {name!r}.{did_you_mean(name, found)}{advice}")
    return found[name]


@with_app
def workers(app: "App", limit: Limit = ROWS, as_json: Json = False) -> None:
    """List workers, and how busy they are."""
    found, now = overview(app).workers(), app.clock.now()
    if as_json:
        output.print_json(found[:limit])
    else:
        if found:
            rows = (
                (
                    *(worker.host, worker.pid, "live" if worker.live else "lost"),
                    f"{worker.running}/{worker.slots}",
                    span((now - worker.started_at).total_seconds()),
                    output.relative(worker.renewed_at, now),
                    "(all)" if worker.queues is None else ",".join(worker.queues),
                )
                for worker in found[:limit]
            )
            output.table(("HOST", "PID", "STATE", "BUSY", "UP", "SEEN", "QUEUES"), map(Row, rows))
            output.say()
        output.say(workers_in_short(found))
    output.more(found, limit)


def workers_in_short(found: Sequence["WorkerSummary"]) -> str:
    live = [worker for worker in found if worker.live and worker.slots]
    if not live:
        return "Workers: none is alive, so nothing runs. Start one: motir worker APP"
    busy, slots = sum(worker.running for worker in live), sum(worker.slots for worker in live)
    return f"Workers: {len(live):,} alive, {busy:,} of {counted(slots, 'slot')} busy."

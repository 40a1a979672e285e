"""Storing a definition: what a first sight, an edit and a resume do to the cursor."""

from collections.abc import Callable, Mapping
from datetime import datetime

import msgspec

from motir.domain.errors import InvalidArgument, InvalidCron
from motir.domain.planning import Drop, abandon, cursor_of, first_owed
from motir.domain.schedule import Definition, Rules
from motir.domain.states import DropReason
from motir.repository.job_queue import JobQueueRepository
from motir.repository.schedule_store import Stored


def store(
    repository: JobQueueRepository,
    definitions: Mapping[str, Definition],
    now: datetime,
    *,
    declared: bool,
    may_replace: Callable[[Stored], bool],
) -> None:
    """Make each definition the stored one. A write that loses a race is decided again on the winner's row."""
    pending = sorted(definitions)
    while pending:
        stored = repository.schedules.read(pending)
        absent = [id for id in pending if id not in stored]
        newest = repository.schedules.newest_fires(absent) if declared and absent else {}
        new = [_first_sight(definitions[id], declared, newest.get(id), now) for id in absent]
        edits = [
            _edit(stored[id], definitions[id], declared, now)
            for id in pending
            if id in stored and may_replace(stored[id]) and not _same(stored[id], definitions[id], declared)
        ]
        written = repository.schedules.add(new) if new else set()
        written |= repository.schedules.rewrite(edits, now) if edits else set()
        pending = sorted({*absent, *(row.definition.id for row, _ in edits)} - written)


def restart(stored: Stored, rules: Rules, now: datetime, reason: DropReason) -> tuple[Stored, Drop | None]:
    """The row with its cursor brought to now, and the fires that this passes over."""
    try:
        old = stored.definition.rules.evaluator()
        dropped = abandon(
            old, cursor_of(old, stored.last_scheduled_for, stored.next_fire_at, now), now, reason
        )
    except InvalidCron:
        dropped = None  # an edit is how such a schedule gets repaired
    cursor = max(stored.last_scheduled_for or now, now)
    next_fire_at = rules.evaluator().next_after(cursor)
    return stored._replace(
        last_scheduled_for=cursor, next_fire_at=next_fire_at, active_since=next_fire_at
    ), dropped


def refuse_declared(stored: Stored) -> bool:
    if stored.digest is not None:
        raise declared_in_code(stored.definition.id)
    return True


def declared_in_code(id: str) -> InvalidArgument:
    return InvalidArgument(f"Schedule {id!r} is declared in code. Edit it there, or choose another id.")


def _first_sight(definition: Definition, declared: bool, newest: datetime | None, now: datetime) -> Stored:
    cron = definition.rules.evaluator()
    next_fire_at = cron.next_after(newest) if newest else first_owed(cron, now)
    since = min(newest or next_fire_at, now)
    return Stored(definition, definition.digest if declared else None, newest, next_fire_at, since)


def _edit(
    stored: Stored, definition: Definition, declared: bool, now: datetime
) -> tuple[Stored, Drop | None]:
    old, new, dropped = stored.definition.rules, definition.rules, None
    if (old.cron, old.timezone) != (new.cron, new.timezone):
        stored, dropped = restart(
            stored, new, now, DropReason.PAUSED if stored.paused_at else DropReason.EDITED
        )
    return stored._replace(definition=definition, digest=definition.digest if declared else None), dropped


def _same(stored: Stored, definition: Definition, declared: bool) -> bool:
    if declared:
        return stored.digest == definition.digest
    old = stored.definition
    if (old.job_id, old.rules, old.workspace_id) != (
        definition.job_id,
        definition.rules,
        definition.workspace_id,
    ):
        return False
    return _canonical(old.kwargs) == _canonical(definition.kwargs)


def _canonical(text: str) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(text), order="sorted")

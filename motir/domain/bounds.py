"""The stated limits, and the checks that refuse what lies past them."""

import re
from enum import StrEnum
from typing import TypeVar
from uuid import UUID

from motir.domain.errors import InvalidArgument, did_you_mean

MAX_JSON_BYTES = 1024 * 1024
MAX_JSON_DEPTH = 100
MAX_NAME_LENGTH = 255
MAX_BACKFILL_FIRES = 100_000
MAX_ERROR_BYTES = 16 * 1024
MAX_INTEGER = 2_000_000_000

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

Choice = TypeVar("Choice", bound=StrEnum)
Label = str | int | UUID


def check_name(what: str, value: str) -> str:
    """An id, key or queue name: one line of at most 255 characters."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidArgument(f"{what} must be a string that is not empty, not {value!r}.")
    if len(value) > MAX_NAME_LENGTH:
        raise InvalidArgument(
            f"{what} {value[:40]!r}... has {len(value)} characters; the limit is {MAX_NAME_LENGTH}."
        )
    if _UNPRINTABLE.search(value):
        raise InvalidArgument(f"{what} {value!r} holds a control character. Use printable text.")
    return value


def optional_label(what: str, value: Label | None) -> str | None:
    """A name that applications often hold as a number or a UUID, as text."""
    if value is None:
        return None
    return check_name(what, str(value) if isinstance(value, int | UUID) else value)


def check_integer(what: str, value: int, *, least: int = -MAX_INTEGER, most: int = MAX_INTEGER) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidArgument(f"{what} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return value


def check_choice(what: str, value: str, choices: type[Choice]) -> Choice:
    try:
        return choices(value)
    except ValueError:
        names = [choice.value for choice in choices]
        raise InvalidArgument(
            f"{what} must be one of {', '.join(map(repr, names))}, not {value!r}."
            + did_you_mean(str(value), names)
        ) from None


def storable_text(text: str) -> str:
    """Text that PostgreSQL can hold, within 16 KiB. Both ends of a traceback matter, so the middle goes."""
    data = text.replace("\x00", "\\x00").encode(errors="backslashreplace")
    if len(data) > MAX_ERROR_BYTES:
        cut = b"\n[... cut at 16 KiB ...]\n"
        half = (MAX_ERROR_BYTES - len(cut)) // 2
        data = data[:half] + cut + data[-half:]
    return data.decode(errors="ignore")


def one_line(text: str) -> str:
    """Text that can neither forge a log line nor drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def check_schema(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"(?!pg_)[A-Za-z_][A-Za-z0-9_ -]{0,62}", name):
        raise InvalidArgument(
            "schema must be up to 63 letters, digits, '_', '-' or spaces, and start with neither a digit "
            f"nor 'pg_', not {name!r}."
        )
    return name

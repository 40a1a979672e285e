"""Python values as JSON that PostgreSQL can store, within the stated limits."""

import dataclasses
import math
import re
from datetime import datetime
from typing import Any

import msgspec

from motir.domain.bounds import MAX_JSON_BYTES, MAX_JSON_DEPTH
from motir.domain.errors import InvalidPayload

_PLAIN = frozenset({str, int, bool, type(None)})
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


def _dump_model(value: Any) -> Any:
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", by_alias=True, round_trip=True)
    raise TypeError(f"JSON cannot carry a value of type {type(value).__name__}; pass its id or its fields")


_encode = msgspec.json.Encoder(enc_hook=_dump_model).encode
_plain = msgspec.json.Encoder()
_decode_lines = msgspec.json.Decoder().decode_lines


def to_json(value: Any) -> tuple[str, bool]:
    """The value's JSON, and whether it held types that only an annotation can bring back."""
    try:
        rich = _inspect(value, 0)
        data = _encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidPayload(str(error)) from None
    if len(data) > MAX_JSON_BYTES:
        raise InvalidPayload(
            f"it takes {len(data):,} bytes as JSON and the limit is 1 MiB; store it elsewhere and pass its id"
        )
    if b"\\u0000" in data and _ESCAPED_NUL.search(data):
        raise InvalidPayload("PostgreSQL cannot store a NUL character; remove it, or pass bytes")
    return data.decode(), rich


def to_plain_json(values: list[Any]) -> list[str] | None:
    """Each value's JSON, if all are plainly within the limits and come back from it unchanged."""
    try:
        data = _plain.encode_lines(values)
        if b"\\u0000" in data or _decode_lines(data) != values:
            return None
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    texts = data.decode().split("\n")[:-1]
    # Nesting takes two characters a level, and a character at most four bytes.
    for text in texts if max(map(len, texts)) > 2 * MAX_JSON_DEPTH else ():
        if len(text) > MAX_JSON_BYTES // 4 or text.count("[") + text.count("{") > MAX_JSON_DEPTH:
            return None
    return texts


def check_values(value: Any) -> None:
    """Refuse what `to_json` would refuse for its value, such as a naive datetime, without encoding."""
    try:
        _inspect(value, 0)
    except ValueError as error:
        raise InvalidPayload(str(error)) from None


def _inspect(value: Any, depth: int) -> bool:
    rich = False
    if isinstance(value, dict):
        for key in value:
            if type(key) is not str:
                rich = True
        items: Any = value.values()
    elif isinstance(value, list | tuple):
        items = value
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"JSON has no number {value!r}; pass None or a string")
        return False
    elif isinstance(value, datetime) and value.utcoffset() is None:
        raise ValueError(f"{value.isoformat()} is a naive datetime; give it a time zone")
    elif isinstance(value, set | frozenset):
        rich, items = True, value
    elif hasattr(value, "get_secret_value"):
        raise ValueError(f"a {type(value).__name__} would be stored as asterisks; pass the secret's id")
    elif (fields := _fields(value)) is not None:
        rich, items = True, fields.values()
    else:
        return type(value) not in _PLAIN
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"it is nested deeper than the limit of {MAX_JSON_DEPTH}")
    for item in items:
        if type(item) not in _PLAIN and _inspect(item, depth + 1):
            rich = True
    return rich


def _fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, msgspec Struct or Pydantic model; None for anything else."""
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if hasattr(value, "model_dump"):
        declared = type(value).model_fields
        return {name: item for name, item in value if name not in declared or not declared[name].exclude}
    return None


def lost_type(sent: Any, received: Any) -> type | None:
    """The type of the first part of `sent` that came back from JSON as something else."""
    pairs: Any = ()
    if isinstance(sent, dict) and isinstance(received, dict):
        pairs = [*zip(sent, received, strict=False), *zip(sent.values(), received.values(), strict=False)]
        if sent.keys() == received.keys():
            pairs = [(value, received[key]) for key, value in sent.items()]
        elif any(type(key) is not str for key in sent) and all(type(key) is str for key in received):
            return next(type(key) for key in sent if type(key) is not str)
    elif isinstance(sent, list | tuple) and isinstance(received, list | tuple):
        pairs = zip(sent, received, strict=False)
    elif isinstance(sent, set | frozenset) and isinstance(received, set | frozenset):
        pairs = zip(sent - received, received - sent, strict=False)
    elif type(sent) is type(received) and (fields := _fields(sent)):
        pairs = [(value, getattr(received, name, value)) for name, value in fields.items()]
    elif type(sent) not in (*_PLAIN, float, dict, list, tuple):
        flattened = type(received) in (*_PLAIN, float, dict, list)
        return type(sent) if flattened and sent != received else None
    return next(filter(None, (lost_type(*pair) for pair in pairs)), None)

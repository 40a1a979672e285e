"""Times, durations and JSON, as an operator types them."""

import json
import re
from datetime import datetime, timedelta
from typing import Any

from motir.domain.errors import InvalidArgument, InvalidPayload
from motir.domain.spans import UNITS
from motir.domain.typed_times import within_years

_PART = r"(\d+(?:\.\d+)?)([dhms]) ?"


def _seconds(text: str) -> float | None:
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(count) * UNITS[unit] for count, unit in re.findall(_PART, text))


def duration(option: str, text: str) -> float:
    """Seconds, from `90`, `90s` or `1h30m`."""
    seconds = _seconds(f"{text}s" if text[-1:].isdigit() and text.replace(".", "").isdigit() else text)
    if seconds is None:
        raise InvalidArgument(f"{option} {text!r} is not a duration. Write it as 90s, 15m, 1h30m or 7d.")
    return seconds


def optional_duration(option: str, text: str | None) -> float | None:
    return None if text is None else duration(option, text)


def instant(option: str, text: str, now: datetime | None = None) -> datetime:
    """From ISO 8601 with an offset. Given `now`, also from `now`, or a duration that long before it."""
    ago = 0 if text == "now" else _seconds(text)
    try:
        if now and ago is not None:
            time = now - timedelta(seconds=ago)
        else:
            time = datetime.fromisoformat(text.replace(" UTC", "Z"))
    except (ValueError, OverflowError):
        relative = ", or as a time ago, such as 2h" if now else ""
        raise InvalidArgument(
            f"{option} {text!r} is not a time. Write it as 2027-03-01T07:00Z{relative}."
        ) from None
    if time.utcoffset() is None:
        written = time.isoformat(timespec="seconds")
        raise InvalidArgument(
            f"{option} {text!r} has no offset. Write {written}Z for UTC, or end it with one, such as +01:00."
        )
    return within_years(option, text, time)


def json_object(option: str, text: str) -> dict[str, Any]:
    example = """Write it as '{"name": "value"}'."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidPayload(f"{option} is not valid JSON: {error}. {example}") from None
    if not isinstance(value, dict):
        raise InvalidPayload(f"{option} must be a JSON object of arguments, not {text!r:.40}. {example}")
    return value

"""Lengths of time, as people read them."""

UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def span(seconds: float) -> str:
    """Its two largest units, such as `2h 5m`."""
    left = int(abs(seconds))
    parts: list[str] = []
    for unit, size in UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"

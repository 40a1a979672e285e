"""Words that the command line and the dashboard share."""

_LONGEST = 200


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def gist(error: str) -> str:
    """A stored error's first line, which says what happened. Its traceback and the rest follow that."""
    line = error.strip().partition("\n")[0]
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 3]}..."

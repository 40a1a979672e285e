"""Why a cron expression was refused, and what to write. cronsim only says "Bad minute"."""

import calendar
import re

from cronsim import CronSimError
from cronsim.cronsim import RANGES, Field

from motir.domain.errors import did_you_mean

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

NEVER_FIRES = (
    "it never fires, because no date matches its day and month fields. "
    "Choose a day that occurs; 'L' is the last day of any month."
)

_FIELDS = {
    Field.SECOND: ("second", "0-59"),
    Field.MINUTE: ("minute", "0-59"),
    Field.HOUR: ("hour", "0-23"),
    Field.DAY: ("day-of-month", "1-31, L or LW"),
    Field.MONTH: ("month", "1-12 or JAN-DEC"),
    Field.DOW: ("day-of-week", "0-7 or SUN-SAT, 5L for the last Friday, or 5#1 to 5#5 for the nth"),
}


def advise(expression: str) -> str:
    """The cause and the fix, for an expression that cronsim refuses."""
    texts = expression.split()
    if texts and texts[0].startswith("@"):
        return _advise_macro(expression.strip().lower())
    if len(texts) not in (5, 6):
        return (
            f"expected 5 fields, found {len(texts)}. Write minute, hour, day-of-month, month and "
            "day-of-week, as in '0 7 * * *'. Seconds may come first; there is no year field."
        )
    for field, text in zip(list(Field)[-len(texts) :], texts, strict=True):
        for term in text.split(","):
            if not _accepts(field, term):
                return f"the {_FIELDS[field][0]} field {text!r} {_advise_term(field, term.upper())}"
    return NEVER_FIRES


def _advise_macro(macro: str) -> str:
    if macro == "@reboot":
        return "@reboot is not a time. Run that work when the application or the machine starts."
    return "unknown macro." + (did_you_mean(macro, MACROS) or f" Use one of {', '.join(MACROS)}.")


def _advise_term(field: Field, term: str) -> str:
    span, _, step = term.partition("/")
    first, _, last = span.partition("-")
    if not term:
        return "has an empty list item. Remove the extra comma."
    if term == "?":
        return "is Quartz syntax. Write '*'."
    if re.match(r"H\b", term):
        return "uses Jenkins's H, which is not supported. Write a number."
    if re.fullmatch("0+", step):
        return "has a step of zero. Use a step of 1 or more."
    if split := _split_backward_range(field, first, last):
        return f"has a range that runs backward. Write {split!r}."
    names = {*calendar.day_name, *calendar.month_name}
    short = re.sub("[A-Z]{4,}", lambda word: word[0][:3] if word[0].title() in names else word[0], term)
    if _accepts(field, short):
        return f"spells a name out. Write {short!r}."
    return f"is out of range or malformed. Use {_FIELDS[field][1]}."


def _split_backward_range(field: Field, first: str, last: str) -> str | None:
    try:
        start, end = field.int(first), field.int(last)
    except CronSimError:
        return None
    if start <= end:
        return None
    # Sunday is both 0 and 7, and the first half already ends with it.
    lowest = 1 if field is Field.DOW else RANGES[field][0]
    halves = [(start, RANGES[field][-1]), (lowest, end)]
    return ",".join(f"{low}-{high}" if low < high else str(low) for low, high in halves if low <= high)


def _accepts(field: Field, term: str) -> bool:
    try:
        field.parse(term.upper())
    except CronSimError:
        return False
    return True

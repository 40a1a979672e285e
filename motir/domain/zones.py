"""Time zones, read from the tzdata package so that every host applies the same rules."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from motir.domain.bounds import MAX_NAME_LENGTH
from motir.domain.errors import InvalidCron, did_you_mean


class _PackagedZone(ZoneInfo):
    def __reduce__(self) -> tuple[Callable[[str], ZoneInfo], tuple[str]]:
        # ZoneInfo refuses to pickle or deep-copy a zone that it read from a file.
        return load_zone, (self.key,)

    def __repr__(self) -> str:
        return f"ZoneInfo({self.key!r})"


def load_zone(name: str) -> ZoneInfo:
    """The zone with this IANA name, or `InvalidCron` with the nearest name."""
    if not isinstance(name, str):
        raise InvalidCron(f"A time zone is given by its name, such as 'Europe/Berlin', not as {name!r:.80}.")
    return _read_zone(name)


@cache
def _read_zone(name: str) -> ZoneInfo:
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidCron(
            f"Time zone {name[:40]!r}... is over the limit of {MAX_NAME_LENGTH} characters. "
            "Use an IANA name, such as 'Europe/Berlin'."
        )
    # Only listed names reach the file system, so a name cannot act as a path.
    if name not in _names():
        raise InvalidCron(f"Unknown time zone {name!r}.{_advice(name)}")
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return _PackagedZone.from_file(file, key=name)


@cache
def _names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


def _advice(name: str) -> str:
    typed = name.strip().lower().replace(" ", "_")
    if "+" in typed or "-" in typed.rpartition("/")[2][:4]:
        # The nearest spelling of 'UTC+2' is 'Etc/GMT+2', which is two hours *behind* UTC.
        return " Name a place, such as 'Europe/Berlin', not an offset."
    same_place = sorted(known for known in _names() if f"/{known.lower()}".endswith(f"/{typed}"))
    if same_place:
        return f" Did you mean {min(same_place, key=len)!r}?"
    return did_you_mean(name, _names()) or " Use an IANA name, such as 'Europe/Berlin' or 'UTC'."

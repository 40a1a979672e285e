"""What a worker and its hosts say to each other. A run is named by its cell on the start board."""

import msgspec

from motir.domain.run import Claim
from motir.domain.settlement import Ending, Outcome


class _Message(msgspec.Struct, array_like=True, tag=True):
    pass


class Hello(_Message):
    """`recipe` tells a child process how to load the app."""

    recipe: bytes
    max_memory_mb: int | None


class Start(_Message):
    """Run these in order, `slots` at a time. One that has not begun by `start_by` must not begin."""

    slots: int
    start_by: float
    cells: list[int]
    claims: list[Claim]


class Stop(_Message):
    cell: int
    ending: Ending


class Exit(_Message):
    pass


class Ready(_Message):
    pass


class Broken(_Message):
    """The host cannot start. A failed hook may pass on another try; a failed import will not."""

    error: str
    may_pass: bool


class Report(_Message):
    """`spent` asks to be replaced: over the memory limit, or left with a stopped run's subprocesses."""

    cells: list[int]
    outcomes: list[Outcome]
    spent: bool


Message = Hello | Start | Stop | Exit | Ready | Broken | Report

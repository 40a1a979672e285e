"""What a scenario is made of."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from benchmarks.database import Server

T = TypeVar("T")


@dataclass
class Bench:
    """What the rounds of one scenario share. `kept` is closed after the last."""

    server: Server
    scale: float
    kept: ExitStack
    memory: dict[Hashable, Any] = field(default_factory=dict)

    def scaled(self, count: int, at_least: int = 1) -> int:
        return max(round(count * self.scale), at_least)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self.memory:
            self.memory[key] = make()
        return self.memory[key]


@dataclass(frozen=True)
class Reading:
    """One entry's figures in one round, by their unit."""

    values: dict[str, float]
    note: str = ""
    # Stopped at a time cap: the true figures are higher.
    capped: bool = False


@dataclass(frozen=True)
class Entry:
    """A line in a scenario's table. `measure` takes the bench and the contender's module."""

    name: str
    contender: str
    measure: Callable[[Bench, Any], Reading]
    # For a peer that is both slow to measure and far from the best.
    first_round_only: bool = False


@dataclass(frozen=True)
class Target:
    """A bound on the first entry's figure or, with `against`, on its ratio to each of those entries."""

    metric: str
    relation: Literal[">", ">=", "<", "<="]
    bound: float
    against: tuple[str, ...] = ()
    # Judge the highest round and not the median one.
    highest: bool = False


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    entries: Sequence[Entry]
    targets: Sequence[Target] = ()
    # Ratios are the first entry over each other one, unless the first is the baseline.
    first_is_baseline: bool = False


def percentile(samples: Sequence[float], percent: int) -> float:
    """By nearest rank, so always a figure that was measured."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]

"""The raw readings, in the form in which they are saved, and what follows from them."""

import json
import operator
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from benchmarks.scenario import Reading, Target

RELATIONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Series:
    """A figure for each round."""

    values: Sequence[float]
    # "≥" or "≤" when a capped reading makes them bounds.
    bound: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)


@dataclass
class Result:
    """One scenario's run. `readings` has every entry, in order, and its reading in each round."""

    title: str
    setting: dict[str, Any]
    targets: Sequence[Target]
    first_is_baseline: bool
    readings: dict[str, list[Reading]]
    errors: dict[str, str] = field(default_factory=dict)
    wall_seconds: float = 0

    @property
    def first(self) -> str:
        return next(iter(self.readings))

    @property
    def metrics(self) -> list[str]:
        return list(
            {metric: None for rounds in self.readings.values() for r in rounds for metric in r.values}
        )

    def figures(self, entry: str, metric: str) -> Series | None:
        rounds = [reading for reading in self.readings[entry] if metric in reading.values]
        bound = "≥" if any(reading.capped for reading in rounds) else ""
        return Series([reading.values[metric] for reading in rounds], bound) if rounds else None

    def ratios(self, entry: str, metric: str) -> Series | None:
        """Between that entry and the first, within each round, so that drift between rounds cancels."""
        pair = (entry, self.first) if self.first_is_baseline else (self.first, entry)
        top, bottom = (self.figures(name, metric) for name in pair)
        if entry == self.first or top is None or bottom is None or not all(bottom.values):
            return None
        ratios = [above / below for above, below in zip(top.values, bottom.values, strict=False)]
        return Series(ratios, "≤" if bottom.bound else top.bound)

    def judge(self, target: Target) -> tuple[str, Series, bool] | None:
        """The entry that is hardest on the target, its figures or ratios, and whether it is met."""
        if target.against:
            candidates = {entry: self.ratios(entry, target.metric) for entry in target.against}
        else:
            candidates = {self.first: self.figures(self.first, target.metric)}
        measured = {
            entry: Series([max(series.values)]) if target.highest else series
            for entry, series in candidates.items()
            if series
        }
        if not measured:
            return None
        hardest = min if target.relation.startswith(">") else max
        entry = hardest(measured, key=lambda name: measured[name].median)
        return entry, measured[entry], RELATIONS[target.relation](measured[entry].median, target.bound)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        targets = [Target(**target) for target in stored["targets"]]
        readings = {entry: [Reading(**r) for r in rounds] for entry, rounds in stored["readings"].items()}
        return cls(**stored | {"targets": targets, "readings": readings})


def read_results(path: Path) -> dict[str, Result]:
    return {name: Result.from_json(stored) for name, stored in json.loads(path.read_text()).items()}


def write_results(path: Path, results: dict[str, Result]) -> None:
    # Replaced whole, so that an interrupted run leaves a file that can be read.
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(json.dumps({name: asdict(result) for name, result in results.items()}, indent=1) + "\n")
    draft.replace(path)

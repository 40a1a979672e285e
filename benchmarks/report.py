"""Results as text."""

from benchmarks.results import Result, Series
from benchmarks.scenario import Target


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def median(series: Series) -> str:
    return series.bound + number(series.median)


def _with_range(series: Series | None) -> str:
    if series is None:
        return ""
    if len(series.values) == 1:
        return median(series)
    return f"{median(series)} ({number(min(series.values))} to {number(max(series.values))})"


def _table(result: Result, metric: str) -> list[str]:
    ratio = f"this / {result.first}" if result.first_is_baseline else f"{result.first} / this"
    rows = [("", metric, ratio if len(result.readings) > 1 else "", "rounds", "")]
    for entry, rounds in result.readings.items():
        if figures := result.figures(entry, metric):
            ratios = _with_range(result.ratios(entry, metric))
            rows.append((entry, _with_range(figures), ratios, str(len(rounds)), rounds[-1].note))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _verdict(result: Result, target: Target) -> str:
    wanted = f"{target.relation} {target.bound:g}"
    if (judged := result.judge(target)) is None:
        return f"  not measured: {target.metric} {wanted}"
    entry, series, met = judged
    word = "met" if met else "not shown, because of the cap" if series.bound else "MISSED"
    subject = f"{result.first} / {entry}" if target.against else entry
    absent = [name for name in target.against if not result.readings[name]]
    return f"  {word}: {target.metric}, {subject} = {median(series)}, target {wanted}" + (
        f" (without {', '.join(absent)})" if absent else ""
    )


def report(name: str, result: Result) -> str:
    scale = result.setting["scale"]
    shrunk = "" if scale == 1 else f", sizes scaled by {scale:g}"
    lines = [f"{name}: {result.title} [{result.wall_seconds:.0f} s{shrunk}]"]
    for metric in result.metrics:
        lines += _table(result, metric)
    lines += [_verdict(result, target) for target in result.targets]
    lines += [f"  FAILED: {entry}: {error}" for entry, error in result.errors.items()]
    return "\n".join(lines) + "\n"

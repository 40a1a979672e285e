"""Results as an SVG image: a panel for each figure, with a bar for the median and a line for the range."""

from html import escape

from benchmarks.report import median
from benchmarks.results import Result

WIDTH = 760
LEFT = 150
BAR_WIDTH = 510
ROW = 20
FIRST_COLOUR = "#2563eb"
OTHER_COLOUR = "#b6bcc6"
INK = "#1f2937"


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{escape(content)}</text>'


def _panel(result: Result, metric: str, top: int) -> tuple[list[str], int]:
    """The shapes, and where the next panel starts."""
    rows = {entry: series for entry in result.readings if (series := result.figures(entry, metric))}
    unit = BAR_WIDTH / (max(max(series.values) for series in rows.values()) or 1)
    better = "higher" if metric.endswith("/s") and not metric.startswith("statements") else "lower"
    shapes = [
        _text(16, top, result.title, 'font-weight="bold"'),
        _text(16, top + 16, f"{metric}, {better} is better", 'font-size="11"'),
    ]
    y = top + 24
    for entry, series in rows.items():
        colour = FIRST_COLOUR if entry == result.first else OTHER_COLOUR
        low, high = (LEFT + unit * end(series.values) for end in (min, max))
        shapes += [
            _text(LEFT - 8, y + 12, entry, 'text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y}" width="{unit * series.median:.1f}" height="15" fill="{colour}"/>',
            f'<path d="M{low:.1f} {y + 7.5}H{high:.1f}" stroke="{INK}"/>',
            _text(high + 6, y + 12, median(series)),
        ]
        y += ROW
    return shapes, y + 28


def chart(results: dict[str, Result]) -> str:
    shapes, top = [], 28
    for result in results.values():
        for metric in result.metrics:
            panel, top = _panel(result, metric, top)
            shapes += panel
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}"'
            f' viewBox="0 0 {WIDTH} {top}" font-family="sans-serif" font-size="13" fill="{INK}" role="img">',
            "<title>Benchmark medians and ranges</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )

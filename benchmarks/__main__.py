"""The command line."""

import argparse
import signal
import sys
from pathlib import Path

import psycopg2

from benchmarks.chart import chart
from benchmarks.database import open_server
from benchmarks.errors import BenchmarkError
from benchmarks.report import report
from benchmarks.results import Result, read_results, write_results
from benchmarks.rounds import describe_setting, run_rounds
from benchmarks.scenario import Entry
from benchmarks.scenarios import SCENARIOS
from motir import MotirError

LEGEND = "Medians, with ranges. Ratios are taken within each round. ≥ and ≤ mark what a time cap cut short.\n"


def parse_arguments() -> argparse.Namespace:
    listing = [
        f"  {name:16}{scenario.title}\n{'':20}{', '.join(entry.name for entry in scenario.entries)}"
        for name, scenario in SCENARIOS.items()
    ]
    entries = [entry for scenario in SCENARIOS.values() for entry in scenario.entries]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time motir beside its peers. Exits 1 if a measurement fails, not if a target is missed.",
        epilog="\n".join(["scenarios, and their entries:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--url", help="a superuser's URL of a server to make throwaway databases in (default: a private one)")
    add("--rounds", type=int, default=5, help="default: 5")
    add(
        "--only",
        nargs="+",
        choices=SCENARIOS,
        default=list(SCENARIOS),
        metavar="NAME",
        help="these scenarios",
    )
    add("--skip", nargs="+", choices=SCENARIOS, default=[], metavar="NAME", help="not these scenarios")
    add(
        "--contenders",
        nargs="+",
        choices=sorted({name for entry in entries for name in (entry.name, entry.contender)}),
        metavar="NAME",
        help="only these contenders or entries",
    )
    add("--scale", type=float, default=1, help="multiply the sizes by this, for a smoke run")
    add(
        "--json", type=Path, metavar="FILE", help="save readings as they come, keeping other scenarios' in it"
    )
    add("--svg", type=Path, metavar="FILE", help="draw the selected scenarios")
    add("--no-run", action="store_true", help="report and draw what --json already holds")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error(f"--rounds ({arguments.rounds}) and --scale ({arguments.scale:g}) must be above 0")
    if arguments.no_run and not (arguments.json and arguments.json.exists()):
        parser.error("--no-run needs --json with the file of an earlier run")
    for path in (arguments.json, arguments.svg):
        if path and not path.parent.is_dir():
            parser.error(f"cannot write {path}: make its directory first")
    return arguments


def _chosen(name: str, wanted: list[str] | None) -> list[Entry]:
    return [e for e in SCENARIOS[name].entries if wanted is None or e.name in wanted or e.contender in wanted]


def run(arguments: argparse.Namespace, names: list[str], results: dict[str, Result]) -> None:
    with open_server(arguments.url) as server:
        print(", ".join(f"{key} {value}" for key, value in describe_setting(server, arguments.scale).items()))
        print(LEGEND, flush=True)
        for name in names:
            entries = _chosen(name, arguments.contenders)
            for result in run_rounds(SCENARIOS[name], entries, server, arguments.rounds, arguments.scale):
                results[name] = result
                if arguments.json:
                    write_results(arguments.json, results)
            print(report(name, results[name]), flush=True)


def main() -> int:
    arguments = parse_arguments()
    # So that a terminated run also stops its workers and drops its databases.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = read_results(arguments.json) if arguments.json and arguments.json.exists() else {}
    names = [n for n in arguments.only if n not in arguments.skip and _chosen(n, arguments.contenders)]
    if not arguments.no_run:
        run(arguments, names, results)
    selected = {name: results[name] for name in names if name in results}
    if arguments.no_run:
        print(LEGEND, *(report(name, result) for name, result in selected.items()), sep="\n")
    if arguments.svg:
        arguments.svg.write_text(chart(selected), encoding="utf-8")
    return int(any(result.errors for result in selected.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, MotirError, psycopg2.OperationalError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)

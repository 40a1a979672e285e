"""`python -m soak`: exits 1 if the audit finds a violation."""

import argparse
import math
import signal
import sys
from pathlib import Path

from soak.run import soak

MOST_SHOWN = 30


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m soak", description="Run four workers under seeded faults, then audit the database."
    )
    parser.add_argument("--minutes", type=float, default=15, help="how long jobs and faults come (15)")
    parser.add_argument("--seed", type=int, default=1, help="fixes the jobs and the order of faults (1)")
    parser.add_argument("--logs", type=Path, help="keep the workers' logs and the executions in this folder")
    parser.add_argument("--unfenced", action="store_true", help="take fencing out, to see the audit fail")
    options = parser.parse_args()
    if not 0 < options.minutes < math.inf:
        parser.error(f"--minutes must be a positive number, not {options.minutes:g}")
    if sys.platform != "linux":
        parser.error("the soak needs Linux, whose /proc shows the workers' children and memory")
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _stop)

    print(f"Soaking for {options.minutes:g} min with seed {options.seed}", flush=True)
    report = soak(
        options.minutes,
        options.seed,
        worker_app="soak.unfenced" if options.unfenced else "soak.app",
        logs=options.logs and options.logs.absolute(),
    )
    for name, value in report.figures().items():
        print(f"{name:24}{value}")
    for violation in report.violations[:MOST_SHOWN]:
        print(violation)
    return int(bool(report.violations))


def _stop(number: int, _: object) -> None:
    # A launcher may pass on the signal that its whole group got, and that must not cut the cleanup short.
    signal.signal(number, signal.SIG_IGN)
    sys.exit("Stopped before the audit.")


if __name__ == "__main__":
    sys.exit(main())

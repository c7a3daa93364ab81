#!/usr/bin/env python3
"""How much sooner do 16 workers than one come near the best of recorded tables? Usage: TUNE TABLE.csv...

Every trial counts as one step, and 16 workers choose their 16 rows before they see any of those times.
"""

import concurrent.futures
import csv
import functools
import math
import os
import pathlib
import statistics
import subprocess
import sys

WORKERS = 16
SEEDS = range(1, 11)
MARGINS = (0.05, 0.01)


def times(lines: list[str]) -> list[float]:
    return [float(row["time_ms"] or math.inf) for row in csv.DictReader(lines)]


def steps(tune: str, table: str, best: float, workers: int, seed: int) -> list[int]:
    """For each margin, the steps until a row is within it."""
    options = f"--batch {workers} --seed {seed} --stop-at {best * (1 + min(MARGINS)) / 1e3}".split()
    visited = times(subprocess.check_output([tune, "replay", table, *options], text=True).splitlines())
    return [next(at for at, it in enumerate(visited) if it <= best * (1 + by)) // workers + 1 for by in MARGINS]


def median_steps(tune: str, table: str, workers: int) -> list[float]:
    best = min(times(pathlib.Path(table).read_text().splitlines()))
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = pool.map(functools.partial(steps, tune, table, best, workers), SEEDS)
    return [statistics.median(column) for column in zip(*runs)]


def main() -> None:
    gains = []
    for table in sys.argv[2:]:
        pairs = list(zip(median_steps(sys.argv[1], table, 1), median_steps(sys.argv[1], table, WORKERS)))
        gains.append([one / many for one, many in pairs])
        cells = (f"within {by:.0%}: {one} steps, then {many}" for by, (one, many) in zip(MARGINS, pairs))
        print(f"{pathlib.Path(table).stem:24}", "; ".join(cells), flush=True)
    for margin, column in zip(MARGINS, zip(*gains)):
        print(f"within {margin:.0%}: {statistics.geometric_mean(column):.1f}x sooner in the geometric mean")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Does the default strategy reach in 10 s what random search reaches in 30 s? Usage: TUNE [KERNEL...]

Each kernel is searched in its automatic space, without the starts that the planner suggests, and with five seeds for
each strategy. Every run has one core to itself, and runs go on side by side on all cores. Times are the journal's,
counted from the start of the process.
"""

import concurrent.futures
import json
import math
import os
import pathlib
import queue
import re
import statistics
import subprocess
import sys
import tempfile
from typing import Any

KERNELS = pathlib.Path(__file__).resolve().parent.parent / "kernels"
SPACES = {
    "atax": "sizes: {m: 2000, n: 2000}",
    "convolution": "sizes: {filters: 32, depth: 32, h: 56, w: 56}",
    "gemm": "sizes: {m: 500, n: 500, p: 500}",
    "heat": "sizes: {passes: 10, n: 1000}",
    "lu": "sizes: {n: 500}\ninputs: {a: diagonally_dominant}",
}
SECONDS = {"random": 30, "model": 10}
SEEDS = range(1, 6)

Trials = list[dict[str, Any]]

idle_cores: queue.Queue[int] = queue.Queue()


def without_starts(tune: str, kernel: str) -> str:
    """The automatic space, but for its `start` and the indented lines of that."""
    command = [tune, "space", str(KERNELS / f"{kernel}.c"), "--target", "cpu"]
    whole = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"^start:.*\n( .*\n)*", "", whole, flags=re.MULTILINE)


def search(tune: str, kernel: str, strategy: str, seed: int) -> Trials:
    core = idle_cores.get()
    with tempfile.TemporaryDirectory() as scratch:
        space, run = pathlib.Path(scratch, "space.yaml"), pathlib.Path(scratch, "run")
        space.write_text(f"{without_starts(tune, kernel)}\n{SPACES[kernel]}\n")
        limits = ["timeout", "-s", "INT", str(SECONDS[strategy]), "taskset", "-c", str(core)]
        options = f"--target cpu --threads 1 --budget 1h --strategy {strategy} --seed {seed}".split()
        subprocess.run(
            [*limits, tune, KERNELS / f"{kernel}.c", "--space", space, "--out", run, *options],
            capture_output=True,
            check=False,
        )
        idle_cores.put(core)
        return [json.loads(line) for line in (run / "journal.jsonl").read_text().splitlines()]


def best(trials: Trials, within: float) -> float:
    return min((it["seconds"] for it in trials if it["seconds"] and it["elapsed_seconds"] <= within), default=math.inf)


def report(kernel: str, runs: dict[str, list[Trials]]) -> None:
    reached = {name: statistics.median(best(it, SECONDS[name]) for it in own) for name, own in runs.items()}
    codes = {name: statistics.median(len({it["code"] for it in run}) for run in own) for name, own in runs.items()}
    parts = [f"{name} {reached[name] * 1e3:.3f} ms after {SECONDS[name]} s ({codes[name]} codes)" for name in runs]
    print(f"{kernel:12} {'; '.join(parts)}: {reached['random'] / reached['model']:.2f}x the speed", flush=True)


def main() -> None:
    tune, cores = sys.argv[1], os.sched_getaffinity(0)
    for core in cores:
        idle_cores.put(core)
    for kernel in sys.argv[2:] or SPACES:
        with concurrent.futures.ThreadPoolExecutor(len(cores)) as pool:
            started = [(name, pool.submit(search, tune, kernel, name, seed)) for seed in SEEDS for name in SECONDS]
        report(kernel, {name: [run.result() for own, run in started if own == name] for name in SECONDS})


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Tunes kernels in the automatic space, and times each winner in the same run beside other compilers and OpenBLAS.

A program is a C file with its other files and flags, as one argument. Without any, all of kernels/ are taken. Each peer
gets the region's own text with constant sizes and restricted arrays. One that is absent, fails or is wrong drops out.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parent / "kernels"
FLAGS = "-O3 -march=native -w -shared -fPIC -o peer.so"
GCC = f"gcc -fopenmp {FLAGS}"
CLANG = "clang-22"
BLAS = "OpenBLAS"

Summary = dict[str, Any]


def compilers() -> dict[str, str]:
    """The commands, the usually faster first, since a peer is stopped once it is far behind."""

    def pluto(options: str) -> tuple[str, str]:
        # Each of its two front ends fails on some kernels, and it tests the range of int with sums that overflow it.
        run = f"polycc peer.c --tile --parallel {options} -o out.c"
        widen = "sed -i -E 's/([^0-9.][0-9]{10})([^0-9.])/\\1L\\2/g' out.c"
        return "polycc", f"{{ {run} || {run} --pet; }} && {widen} && {GCC} out.c"

    threads = "-ftree-parallelize-loops=$(nproc)"
    polly = "-mllvm -polly -mllvm -polly-parallel -mllvm -polly-vectorizer=stripmine"
    ppcg = "ppcg --target=c --openmp --tile --isl-schedule-outer-coincidence peer.c -o out.c"
    builds = {
        "Pluto": pluto(""),
        "Pluto, no jam": pluto("--nounrolljam"),
        "Graphite": ("gcc", f"{GCC} -floop-nest-optimize -floop-parallelize-all {threads} peer.c"),
        "Polly": (CLANG, f"{CLANG} {FLAGS} {polly} peer.c -lgomp"),
        "PPCG": ("ppcg", f"{ppcg} && {GCC} out.c"),
        "gcc, threads": ("gcc", f"{GCC} {threads} peer.c"),
        "gcc": ("gcc", f"{GCC} peer.c"),
        "clang": (CLANG, f"{CLANG} {FLAGS} peer.c"),
    }
    present = {name: command for name, (program, command) in builds.items() if shutil.which(program)}
    roundings = {", fast-math": "-ffast-math", "": ""}
    return {
        name + suffix: f"{command} {flag} -lm"
        for suffix, flag in roundings.items()
        for name, command in present.items()
    }


def library(source: Path) -> dict[str, str]:
    """The command that puts a call of OpenBLAS in place of the loops, if there is one for this kernel."""
    header, call = HERE / "blas_calls.h", f"CALL_{source.stem}"
    if source.resolve().parent != KERNELS or f"#define {call} " not in header.read_text():
        return {}
    replace = f"sed -i '/#pragma scop/,/#pragma endscop/c {call}' peer.c"
    return {BLAS: f"{replace} && {GCC} -include {shlex.quote(str(header))} peer.c -lopenblas"}


def tune(binary: str, program: list[str], budget: str, run: Path) -> Summary:
    """Raises `CalledProcessError` if the run fails."""
    source = Path(program[0])
    space = ["--space", str(sizes)] if (sizes := source.with_suffix(".yaml")).exists() else []
    peers = [f"--peer={name}={command}" for name, command in (compilers() | library(source)).items()]
    command = [binary, *program, *space, "--target", "cpu", "--budget", budget, "--out", str(run), *peers]
    # OpenBLAS is to pick its own best kernel.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    summary: Summary = json.loads((run / "summary.json").read_text())
    return summary


def first_guess(run: Path) -> float:
    """The time of the first timed trial, which is the first guess unless that failed."""
    trials = [json.loads(line) for line in (run / "journal.jsonl").read_text().splitlines()]
    return float(next(trial["seconds"] for trial in trials if trial["seconds"]))


def roofline_seconds(summary: Summary) -> float | None:
    """The longer of the arithmetic at the peak rate, and of reading the arrays once."""
    if not (roof := summary.get("roofline")):
        return None
    computing = summary["operations"] / roof["operations_per_second"]
    return float(max(computing, summary["data_bytes"] / roof["bytes_per_second"]))


def report(name: str, summary: Summary, first: float) -> tuple[float, float]:
    """Prints a row, and returns how many times faster than the best compiler the first guess and the winner are."""
    times = {peer["name"]: peer["seconds"] for peer in summary["peers"] if peer["seconds"]}
    best, blas, bound = summary["best_seconds"], times.pop(BLAS, None), roofline_seconds(summary)
    peer, seconds = min(times.items(), key=lambda it: it[1], default=("the original", summary["baseline_seconds"]))
    cells = [name, peer, f"{seconds * 1e3:.4g}", f"{best * 1e3:.4g}", f"{seconds / first:.2f}", f"{seconds / best:.2f}"]
    cells += [f"{blas / best:.0%}" if blas else "", f"{bound / best:.0%}" if bound else ""]
    print(f"| {' | '.join(cells)} |", flush=True)
    return seconds / first, seconds / best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=[shlex.quote(str(it)) for it in sorted(KERNELS.glob("*.c"))])
    parser.add_argument("--tune", default=str(HERE.parent / "target/release/tune"))
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--out", help="keep the run directories here, and take up those that are there")
    arguments = parser.parse_args()
    print("| Kernel | Best peer | Its ms | Tuned, ms | First guess, x | Tuned, x | Of OpenBLAS | Of the roofline |")
    print("|---" * 8 + "|")
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        for at, program in enumerate(map(shlex.split, arguments.programs)):
            name = Path(program[0]).stem
            run = Path(arguments.out or scratch, f"{at}-{name}")
            try:
                summary = tune(arguments.tune, program, arguments.budget, run)
            except subprocess.CalledProcessError as failure:
                print(f"| {name} | {failure.stderr.splitlines()[-1]} |", flush=True)
                continue
            first = first_guess(run)
            ratios.append(report(name, summary, first))
    if not ratios:
        raise SystemExit("no kernel could be tuned")
    first, best = map(statistics.geometric_mean, zip(*ratios))
    print(f"| Geometric mean of {len(ratios)} | | | | {first:.2f} | {best:.2f} | | |")


if __name__ == "__main__":
    main()

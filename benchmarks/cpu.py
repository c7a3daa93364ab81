#!/usr/bin/env python3
"""Tunes kernels in the automatic space, and times each winner in the same run beside other compilers.

A program is a C file with its other files and flags, as one argument. Without any, all of kernels/ are taken. Each peer
gets the region's own text with constant sizes and restricted arrays. One that is absent, fails or is wrong drops out.
"""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLAGS = "-O3 -march=native -w -shared -fPIC -o peer.so"
CLANG = "clang-22"


def peers() -> dict[str, str]:
    """The commands, the usually faster first, since a peer is stopped once it is far behind."""
    gcc = f"gcc -fopenmp {FLAGS}"
    # Pluto tests the range of int with sums that overflow it.
    widen = "sed -i -E 's/([^0-9.][0-9]{10})([^0-9.])/\\1L\\2/g' out.c"
    builds = {
        "pluto": ("polycc", f"polycc peer.c --pet --tile --parallel -o out.c && {widen} && {gcc} out.c"),
        "pluto-no-jam": (
            "polycc",
            f"polycc peer.c --pet --tile --parallel --nounrolljam -o out.c && {widen} && {gcc} out.c",
        ),
        "graphite": (
            "gcc",
            f"{gcc} -floop-nest-optimize -floop-parallelize-all -ftree-parallelize-loops=$(nproc) peer.c",
        ),
        "polly": (
            CLANG,
            f"{CLANG} {FLAGS} -mllvm -polly -mllvm -polly-parallel -mllvm -polly-vectorizer=stripmine peer.c -lgomp",
        ),
        "ppcg": (
            "ppcg",
            f"ppcg --target=c --openmp --tile --isl-schedule-outer-coincidence peer.c -o out.c && {gcc} out.c",
        ),
        "gcc": ("gcc", f"{gcc} peer.c"),
        "clang": (CLANG, f"{CLANG} {FLAGS} peer.c"),
    }
    present = {name: command for name, (program, command) in builds.items() if shutil.which(program)}
    roundings = {"-fast-math": "-ffast-math", "": ""}
    return {
        name + suffix: f"{command} {flag} -lm"
        for suffix, flag in roundings.items()
        for name, command in present.items()
    }


def measure(tune: str, program: list[str], budget: str, run: Path) -> tuple[float, float] | None:
    """Prints a row, and returns how many times faster than the best peer the first trial and the winner are."""
    source = Path(program[0])
    space = ["--space", str(sizes)] if (sizes := source.with_suffix(".yaml")).exists() else []
    options = [f"--peer={name}={command}" for name, command in peers().items()]
    command = [tune, *program, *space, "--target", "cpu", "--budget", budget, "--out", str(run), *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"| {source.stem} | {result.stderr.splitlines()[-1]} |", flush=True)
        return None
    summary = json.loads((run / "summary.json").read_text())
    first = json.loads((run / "journal.jsonl").read_text().splitlines()[0])["seconds"] or float("inf")
    timed = [(peer["seconds"], peer["name"]) for peer in summary["peers"] if peer["seconds"]]
    (seconds, name), best = min(timed or [(summary["baseline_seconds"], "the original")]), summary["best_seconds"]
    print(
        f"| {source.stem} | {name} | {seconds * 1e3:.3g} | {best * 1e3:.3g} | {seconds / first:.2f} | {seconds / best:.2f} |",
        flush=True,
    )
    return seconds / first, seconds / best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=sorted(map(str, ROOT.glob("kernels/*.c"))))
    parser.add_argument("--tune", default=str(ROOT / "target/release/tune"))
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--out", help="keep the run directories here")
    arguments = parser.parse_args()
    print("| Kernel | Best peer | Its ms | Tuned, ms | First trial, x | Tuned, x |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        programs = [shlex.split(program) for program in arguments.programs]
        runs = [Path(arguments.out or scratch) / f"{at}-{Path(it[0]).stem}" for at, it in enumerate(programs)]
        rows = [row for it, run in zip(programs, runs) if (row := measure(arguments.tune, it, arguments.budget, run))]
    first, best = ([ratio for ratio in column if ratio > 0] for column in zip(*rows))
    print(
        f"| Geometric mean of {len(best)} | | | | {statistics.geometric_mean(first):.2f} | {statistics.geometric_mean(best):.2f} |"
    )


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""How much of its speed does an export keep at other sizes? Usage: TUNE BUDGET [KERNEL...]

Each kernel is tuned at one size. At half and twice that size and at a power of two, its recipe is then timed beside the
winner of a search of the same length there.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
# The space, with N for what is scaled; then the tuned size and the power of two.
SPACES = {
    "gemm": ("sizes: {m: N, n: N, p: N}", 700, 1024),
    "atax": ("sizes: {m: N, n: N}", 1500, 2048),
    "heat": ("sizes: {passes: 20, n: N}", 1400, 2048),
    "cholesky": ("sizes: {n: N}\ninputs: {a: positive_definite}", 700, 1024),
    "smooth": ("sizes: {h: N, w: N}", 1500, 2048),
}


def tune(binary: str, kernel: str, space: str, limit: list[str]) -> tuple[float, str]:
    """The winner's seconds, and its steps."""
    with tempfile.TemporaryDirectory() as scratch:
        path, run = Path(scratch, "space.yaml"), Path(scratch, "run")
        path.write_text(space)
        options = ["--space", str(path), "--target", "cpu", "--out", str(run), *limit]
        subprocess.run([binary, KERNELS / f"{kernel}.c", *options], capture_output=True, check=True)
        recipe = (run / "best.recipe.yaml").read_text()
        return json.loads((run / "summary.json").read_text())["best_seconds"], recipe[recipe.index("\nrecipe:") :]


def main() -> None:
    binary, budget = sys.argv[1], ["--budget", sys.argv[2]]
    print("| Kernel | Tuned at | Half | Twice | Power of two |\n|---|---|---|---|---|")
    for kernel in sys.argv[3:] or SPACES:
        space, size, power = SPACES[kernel]
        _, steps = tune(binary, kernel, space.replace("N", str(size)), budget)
        shares = []
        for other in (size // 2, 2 * size, power):
            there = space.replace("N", str(other))
            own, _ = tune(binary, kernel, there, budget)
            carried, _ = tune(binary, kernel, there + steps, ["--trials", "1"])
            shares.append(f"{own / carried:.0%}")
        print(f"| {kernel} | {size} | {' | '.join(shares)} at {power} |", flush=True)


if __name__ == "__main__":
    main()

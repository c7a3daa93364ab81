"""Tunes the sparse product on a matrix of dense 3x3 blocks and on an irregular one.

Usage: python3 benchmarks/sparse.py [PATH_TO_TUNE]
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SIDE = 16
ROWS = 3 * SIDE**3


def blocks() -> Iterator[tuple[int, int]]:
    """Three unknowns at each point of a cube, coupled to those of its 27 neighbours."""
    points = [(x, y, z) for x in range(SIDE) for y in range(SIDE) for z in range(SIDE)]
    numbers = {point: number for number, point in enumerate(points)}
    for (x, y, z), own in numbers.items():
        near = [(x + a, y + b, z + c) for a in (-1, 0, 1) for b in (-1, 0, 1) for c in (-1, 0, 1)]
        for other in (numbers[point] for point in near if point in numbers):
            yield from ((3 * own + i, 3 * other + j) for i in range(3) for j in range(3))


def irregular() -> Iterator[tuple[int, int]]:
    """Random columns, in rows whose lengths follow a power law."""
    draw = random.Random(1)
    for row in range(ROWS):
        length = min(int(24 * draw.paretovariate(1.5)), 2000)
        yield from ((row, column) for column in draw.sample(range(ROWS), length))


def main() -> None:
    tune = sys.argv[1] if len(sys.argv) > 1 else "tune"
    for pattern in (blocks, irregular):
        with tempfile.TemporaryDirectory() as folder:
            entries = [f"{row + 1} {column + 1} {(row * 7 + column) % 19 / 8 - 1.1}\n" for row, column in pattern()]
            matrix, run = Path(folder, "matrix.mtx"), Path(folder, "run")
            head = f"%%MatrixMarket matrix coordinate real general\n{ROWS} {ROWS} {len(entries)}\n"
            matrix.write_text(head + "".join(entries))
            options = ["--matrix", str(matrix), "--target", "cpu", "--budget", "40s", "--out", str(run)]
            subprocess.run([tune, str(ROOT / "kernels/sparse/spmv.c"), *options], check=True)
            summary = json.loads((run / "summary.json").read_text())
            gain = summary["baseline_seconds"] / summary["best_seconds"]
            print(f"{pattern.__name__}: {len(entries)} entries, {gain:.2f}x", flush=True)


if __name__ == "__main__":
    main()

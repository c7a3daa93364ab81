#!/usr/bin/env python3
"""Times each command of `tune` on a small and a large input, and prints a table. Usage: TUNE [WORD…]

With words, only the rows that have one of them are timed.
"""

import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import time

from long_runs import GEMM, REPORTED, make_run

FUNCTIONS, STATEMENTS, SMALL_RUN, JOBS = 100, 60, 20, 10
SEARCH = "--target cpu --size n=64"

# Each has its name, and the arguments for the small and the large input. `{}` is a fresh name.
ROWS = [
    ("`inspect`, many functions", "inspect one.c", "inspect many.c"),
    ("`inspect`, one long nest", "inspect one.c", "inspect long.c"),
    ("`space`", "space one.c --target cpu", "space many.c --target cpu"),
    ("`apply`, many functions", "apply one.c --recipe plan.yaml -o {}.c", "apply many.c --recipe plan.yaml -o {}.c"),
    ("`apply`, one long nest", "apply one.c --recipe plan.yaml -o {}.c", "apply long.c --recipe plan.yaml -o {}.c"),
    ("`apply --target cuda`", *(f"apply {it}.c --recipe plan.yaml --target cuda -o {{}}.c" for it in ["one", "many"])),
    ("`script`", "script one.py -o {}.c", "script long.py -o {}.c"),
    ("A search of one trial", *(f"{it}.c {SEARCH} --trials 1 --out {{}}" for it in ["one", "many"])),
    ("`jobs`, one trial a run", "jobs one.yaml --out {}", "jobs many.yaml --out {}"),
    ("`worker`, on a finished run", "worker small", "worker run"),
    ("`status`", "status small", "status run"),
    ("`report`", "report small", "report run"),
    ("`report` of two runs", "report small small", "report run run"),
    *(
        (f"`export --format {it}`", f"export small --format {it} -o {{}}", f"export run --format {it} -o {{}}")
        for it in ["c", "chill", "csv", "parquet", "t4"]
    ),
    ("`export --trial`", "export small --format c --trial 1", "export run --format c --trial 1"),
    ("`replay --trials 100`, of a CSV", "replay small.csv --trials 100", "replay run.csv --trials 100"),
    ("`replay --trials 100`, of a run", "replay small --trials 100", "replay run --trials 100"),
    ("`count`", "count counting/tiles.yaml", "count counting/entangled.yaml"),
    ("`doctor`", "doctor", ""),
    ("`schema`", "schema space", ""),
    ("`completions`", "completions bash", ""),
]


def product(number: int) -> str:
    loops = "".join(f"for (int {it} = 0; {it} < n; {it}++) " for it in "ijk")
    return f"void f{number}(int n, float a[n][n], float b[n][n], float c[n][n]) {{ {loops}c[i][j] += a[i][k] * b[k][j]; }}\n"


def write_inputs(tune: str) -> None:
    body = "".join(f"a[{it + 1}][i][j] = a[{it}][i][j] + a[{it}][i - 1][j];\n" for it in range(STATEMENTS))
    loops = "for (int i = 1; i < n; i++) for (int j = 0; j < n; j++)"
    script = "from chill import *\nsource('{}.c')\nprocedure('f0')\nloop(0)\ntile(0, 2, 32)\nunroll(0, 3, 4)\n"
    jobs = "budget: 1h\noptions: --trials 1\njobs: {{kernel: one.c, targets: cpu, sizes: {}}}\n"
    files = {
        "one.c": product(0),
        "many.c": "".join(map(product, range(FUNCTIONS))),
        "long.c": f"void f0(int n, float a[][n][n]) {{ {loops} {{\n{body}}} }}\n",
        "plan.yaml": "recipe: [plan: {}]\n",
        "one.py": script.format("one"),
        "long.py": script.format("long"),
        "one.yaml": jobs.format([{"n": 64}]),
        "many.yaml": jobs.format([{"n": 64 + it} for it in range(JOBS)]),
    }
    for name, text in files.items():
        pathlib.Path(name).write_text(text)
    os.symlink(GEMM.parent.parent / "benchmarks" / "counting", "counting")
    make_run(tune, [], REPORTED)
    seconds(tune, f"one.c {SEARCH} --trials {SMALL_RUN} --out small")
    seconds(tune, "worker run")
    for run in ["small", "run"]:
        seconds(tune, f"export {run} --format csv -o {run}.csv")


def seconds(tune: str, arguments: str) -> float:
    words, start = shlex.split(arguments.replace("{}", f"out{time.monotonic_ns()}")), time.monotonic()
    ended = subprocess.run([tune, *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    assert ended.returncode == 0, f"{arguments}: {ended.stderr}"
    return time.monotonic() - start


def cell(tune: str, arguments: str) -> str:
    """The least of three times, or of one if that is long."""
    if not arguments:
        return ""
    first = seconds(tune, arguments)
    return f"{min([first] + [seconds(tune, arguments) for _ in range(2 * (first < 2))]):.3f}"


def main() -> None:
    tune, wanted = os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1]), sys.argv[2:] or [""]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_inputs(tune)
        print("| Command | Small, s | Large, s |\n|---|---|---|")
        for name, small, large in ROWS:
            if any(word in name for word in wanted):
                print(f"| {name} | {cell(tune, small)} | {cell(tune, large)} |", flush=True)


if __name__ == "__main__":
    main()

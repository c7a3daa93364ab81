#!/usr/bin/env python3
"""How many different codes a search checks each minute, for an earlier `tune` and a later one.

Each kernel is searched in its automatic space at the sizes beside it in kernels/, by one binary and then the other, on
all cores. CUDA candidates are checked in the emulator, and CPU candidates are checked and timed. A code counts if it
has passed. The time is that of the whole command, with its preparation and its finals.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
CUDA = ["--target", "cuda", "--check-only"]
CPU = ["--target", "cpu"]
SEARCHES = {"sgemm": CUDA, "attention": CUDA, "gemm": CPU, "lu": CPU}


def codes_each_minute(tune: str, kernel: str, budget: str, seed: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        run, source = Path(scratch, "run"), KERNELS / f"{kernel}.c"
        options = ["--space", str(source.with_suffix(".yaml")), "--budget", budget, "--seed", str(seed)]
        command = [tune, str(source), *options, *SEARCHES[kernel], "--out", str(run)]
        start = time.monotonic()
        subprocess.run(command, capture_output=True, check=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
        minutes = (time.monotonic() - start) / 60
        trials = [json.loads(line) for line in (run / "journal.jsonl").read_text().splitlines()]
    return len({trial["code"] for trial in trials if trial["outcome"] == "correct"}) / minutes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="a tune binary")
    parser.add_argument("later", help="another")
    parser.add_argument("kernels", nargs="*", help=f"default: {', '.join(SEARCHES)}")
    parser.add_argument("--budget", default="40s", help="of each search")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_intermixed_args()
    print("| Kernel | Target | Earlier, codes a minute | Later | Ratio |\n|---|---|---|---|---|")
    for kernel in arguments.kernels or SEARCHES:
        binaries = [arguments.earlier, arguments.later]
        earlier, later = (codes_each_minute(tune, kernel, arguments.budget, arguments.seed) for tune in binaries)
        print(f"| {kernel} | {SEARCHES[kernel][1]} | {earlier:.1f} | {later:.1f} | {later / earlier:.2f} |", flush=True)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""What a long run costs. Usage: TUNE flat|open|report

flat: memory, time and disk over 20,000 trials. Each is a code of its own that is loaded, checked and timed, but a mock
compiler hands out one library for all.
open: the time to show and to resume a run of a million trials, made by varying a real trial of the automatic space.
report: the time to write the page and the tables of such a run with 100,000 trials, and to use the page in Chromium.
"""

import json
import math
import os
import pathlib
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time

GEMM = pathlib.Path(__file__).resolve().parent.parent / "kernels" / "gemm.c"
TRIALS, PARTS, JOURNAL, REPORTED = 20_000, 5, 1_000_000, 100_000

KERNEL = "void twice(int n, const float *a, float *b) { for (int i = 0; i < n; i++) b[i] = 2 * a[i]; }\n"
SPACE = """
sizes: {n: 64}
parameters: {A: {from: 1, to: 100}, B: {from: 1, to: 100}, C: {from: 1, to: 100}}
kernel:
  name: twice
  arguments:
    - {name: n, type: int, value: n}
    - {name: a, type: float, length: n}
    - {name: b, type: float, length: n, access: write}
"""
COMPILER = """#!/bin/sh
for word; do case $word in */candidate.so) exec cp "${word%/*}/../reference.so" "$word" ;; esac; done
exec cc "$@"
"""
# Reading the height waits for the layout.
STOPWATCH = """<script>
let since = 0;
const lap = () => (document.body.offsetHeight, (-since + (since = performance.now())).toFixed(0) + " ms");
const opened = lap(), sorted = (document.querySelectorAll("#table th button")[2].click(), lap());
const filtered = (Object.assign(document.getElementById("filter"), { value: "stopped" }).oninput(), lap());
document.title = `opened in ${opened}, sorted in ${sorted}, filtered in ${filtered}`;
</script>"""


def megabytes_on_disk(folder: str) -> float:
    listing = subprocess.run(["du", "-sk", folder], capture_output=True, text=True, check=False).stdout
    return int(listing.split()[0]) / 1e3


def resident_megabytes(process: int) -> float:
    return int(pathlib.Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def flat(tune: str, options: list[str]) -> None:
    for name, text in {"twice.c": KERNEL, "space.yaml": SPACE, "cc": COMPILER}.items():
        pathlib.Path(name).write_text(text)
    os.chmod("cc", 0o755)
    os.mkdir("scratch")
    command = [tune, "twice.c", "--space=space.yaml", "--cc=./cc", f"--trials={TRIALS + 50}", "--out=run", *options]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": os.path.abspath("scratch")}) as run:
        while not os.path.exists("run/journal.jsonl") and run.poll() is None:
            time.sleep(0.1)
        trials, shown, since = 0, 0, time.monotonic()
        with open("run/journal.jsonl") as journal:
            while trials < TRIALS and run.poll() is None:
                time.sleep(0.05)
                trials += journal.read().count("\n")
                if trials // (TRIALS // PARTS) > shown // (TRIALS // PARTS):
                    each = (time.monotonic() - since) / (trials - shown)
                    memory, scratch, kept = resident_megabytes(run.pid), *map(megabytes_on_disk, ["scratch", "run"])
                    sizes = f"{memory:.1f} MB resident, {scratch:.1f} MB of scratch, {kept:.1f} MB kept"
                    print(f"{trials} trials: {each * 1e3:.2f} ms each, {sizes}", flush=True)
                    shown, since = trials, time.monotonic()


def seconds_until(command: list[str], is_done: str) -> float:
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        assert run.stdout and any(line.startswith(is_done) for line in run.stdout)
        run.kill()
        return time.monotonic() - start


def make_run(tune: str, options: list[str], trials: int) -> list[str]:
    """Makes `run`, in which each parameter has some effect and a tenth of the trials fail. Returns its command."""
    sizes = [f"--size={name}=64" for name in "mnp"]
    command = [tune, str(GEMM), "--target=cpu", *sizes, "--out=run", *options]
    subprocess.run([*command, "--strategy=random", "--trials=12"], capture_output=True, check=True)
    real = [json.loads(line) for line in pathlib.Path("run/journal.jsonl").read_text().splitlines()]
    real = [trial for trial in real if trial["seconds"]]
    values = {name: [trial["parameters"][name] for trial in real] for name in real[0]["parameters"]}
    random.seed(1)
    effects = {(name, value): random.gauss(0, 0.2) for name, seen in values.items() for value in seen}
    with open("run/journal.jsonl", "a") as journal:
        for at in range(trials):
            parameters = {name: random.choice(seen) for name, seen in values.items()}
            seconds = math.exp(sum(effects[choice] for choice in parameters.items()) + random.gauss(0, 0.05)) / 1e3
            own: dict[str, object] = {"seconds": seconds, "call_seconds": seconds}
            if at % 10 == 0:
                own = dict.fromkeys(own) | {"outcome": "timeout", "message": f"it was stopped after {at / 1e3} s"}
            own |= {"code": f"{at:024x}", "elapsed_seconds": 100 + at / 30}
            print(json.dumps(real[0] | own | {"parameters": parameters}, separators=(",", ":")), file=journal)
    os.sync()
    print(f"{trials} trials of {len(values)} parameters, {megabytes_on_disk('run'):.0f} MB")
    return command


def open_million(tune: str, options: list[str]) -> None:
    command = make_run(tune, options, JOURNAL)
    print(f"status: {seconds_until([tune, 'status', 'run'], 'trials'):.2f} s")
    print(f"resumed, until a new point is chosen: {seconds_until([*command, '--budget=99h'], 'going on'):.2f} s")


def report(tune: str, options: list[str]) -> None:
    make_run(tune, options, REPORTED)
    commands = {"page.html": ["report"]} | {kind: ["export", "--format", kind] for kind in ["csv", "parquet", "t4"]}
    for file, words in commands.items():
        start = time.monotonic()
        subprocess.run([tune, *words, "run", "-o", file], stdout=subprocess.DEVNULL, check=True)
        print(f"{file}: {time.monotonic() - start:.2f} s, {os.path.getsize(file) / 1e6:.1f} MB")
    with open("page.html", "a") as page:
        page.write(STOPWATCH)
    browser = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking", "--user-data-dir=browser"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0) + ["--dump-dom", pathlib.Path("page.html").resolve().as_uri()]
    print(
        *re.findall(r"<title>(.*)</title>", subprocess.run(browser, capture_output=True, text=True, check=True).stdout)[
            :1
        ]
    )


def main() -> None:
    tune = os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        {"flat": flat, "open": open_million, "report": report}[sys.argv[2]](tune, sys.argv[3:])


if __name__ == "__main__":
    main()

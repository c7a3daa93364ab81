#!/usr/bin/env python3
"""Where the time of a run's trials went. Usage: RUN_DIRECTORY"""

import json
import pathlib
import sys

trials = [json.loads(line) for line in pathlib.Path(sys.argv[1], "journal.jsonl").read_text().splitlines()]
timed = len({trial["code"] for trial in trials if trial["seconds"]})
seconds = trials[-1]["elapsed_seconds"]
print(f"{len(trials)} trials in {seconds:.1f} s; {timed} codes checked and timed, {timed / seconds:.1f} a second")
stages = {stage: sum(trial["costs"][stage] for trial in trials) for stage in trials[0]["costs"]}
for stage, total in stages.items():
    print(f"{stage:10} {total / timed * 1e3:7.1f} ms for each code {total / sum(stages.values()):6.1%}")

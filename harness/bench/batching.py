"""Inductor's speed with many programs in a compile, against one compile for each, on the same programs."""

import os
from pathlib import Path

from runs import calls, scratch, stridefuzz

PROGRAMS = 192
ONE_BY_ONE = """
import batches

def run_batch(recipe, jobs):
    for job in jobs:
        batches.run_alone(recipe, job)

batches.run_batch = run_batch
"""


def main() -> None:
    """Every campaign has a cache of its own, so both start cold. Starting up is measured apart and taken off."""
    # On one core the clock counts the CPU time of the worker and its compilers too.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    campaign = ("fuzz", "--target", "inductor", "--seed", 1, "--jobs", 1)
    start_up = stridefuzz(*campaign, "--runs", 0)["seconds"]
    with scratch() as folder:
        Path(folder, "one_by_one.py").write_text(ONE_BY_ONE)
        runs = [
            stridefuzz(*campaign, "--runs", PROGRAMS, *more) for more in ((), ("--load", f"{folder}/one_by_one.py"))
        ]
    batched, alone = (calls(run) / (run["seconds"] - start_up) for run in runs)
    print(f"calls per CPU second: {batched:.1f} in batches, {alone:.1f} one by one; ratio {batched / alone:.1f}")

"""Inductor's speed on the programs of a real campaign: as the worker batches them, against one compile for each."""

import json
from pathlib import Path

from runs import Summary, calls, scratch, stridefuzz

HOOKS = Path(__file__).with_name("batching_hooks.py")


def main(programs: int, seed: int) -> None:
    """Each of the three runs has a worker and a cold cache of its own."""
    with scratch() as folder:

        def campaign(step: str, runs: int) -> Summary:
            options = ("--target", "inductor", "--seed", seed, "--jobs", 1, "--runs", runs, "--load", HOOKS)
            return stridefuzz("fuzz", *options, environment={"BATCHING_STEP": step, "BATCHING_FOLDER": folder})

        real = campaign("record", programs)
        for step in ("batched", "alone"):
            campaign(step, 0)
        batched, alone = (json.loads(Path(folder, step).read_text()) for step in ("batched", "alone"))
    speeds = [each["calls"] / each["cpu_seconds"] for each in (batched, alone)]
    differing = sum(a != b for a, b in zip(batched["outcomes"], alone["outcomes"], strict=True))
    print(f"{len(alone['outcomes'])} programs; {differing} of them give another layout or refusal in a batch")
    print(f"calls per CPU second: {speeds[0]:.1f} in batches, {speeds[1]:.1f} alone; ratio {speeds[0] / speeds[1]:.1f}")
    print(f"the whole campaign, with start-up, choosing and minimizing: {calls(real) / real['seconds']:.1f} a second")

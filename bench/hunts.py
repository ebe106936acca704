"""How long campaigns take to find real bugs, from an empty corpus and with no finding known."""

import os
import re
import subprocess
import time
from pathlib import Path
from subprocess import DEVNULL

from runs import BIN, scratch, stridefuzz

MOST_SECONDS = 600

# The target, the release if it is not the pinned one, and what the saved case must hold.
HUNTS = {
    "slice-huge-step": ("eager", "", r"signature: slice shape"),
    "as-strided-beyond-input": ("lazy", "", r"(?s)signature: \S+ refuses in lazy.*as_strided\("),
    "unfold-empty-dim": ("inductor", "2.1", r"(?s)signature: \S+ refuses.*ZeroDivisionError.*unfold\("),
    "clone-size-one": ("inductor", "2.8", r"signature: clone cosmetic"),
    "threshold-size-one": ("fake", "", r"signature: \S*threshold cosmetic"),
    "write-through-gaps": ("aot-eager", "", r"signature: unfold values"),
    "past-storage": ("inductor", "", r"signature: as_strided out-of-bounds"),
    "scattered-diagonal-gradient": ("inductor", "2.8", r"signature: diagonal_scatter values .*for backward"),
    "unbatched-result-last": ("vmap", "2.8", r"(?s)in_dims: \S*unbatched.*out_dim: last"),
    "row-max-mixed-layouts": ("inductor", "2.8", r"signature: \S*max values .*\nobserved: .* result 1 "),
}

# The others take all ops that have a rule.
OPS = {"scattered-diagonal-gradient": "diagonal_scatter", "row-max-mixed-layouts": "max.dim"}


def python_of(release: str) -> Path:
    """bisect installs it."""
    stridefuzz("bisect", Path(__file__).parents[1] / "corpus/seeds/write-through-gaps.case", "--releases", release)
    return Path(os.environ["STRIDEFUZZ_CACHE"], f"torch-{release}.0")


def seconds_to_find(target: str, release: str, pattern: str, ops: str, seed: int) -> float | None:
    options = ["--known", "none", "--jobs", 2, "--seed", seed, *(["--python", python_of(release)] if release else [])]
    with scratch() as folder:
        command = [
            BIN / "stridefuzz",
            "fuzz",
            "--target",
            target,
            "--ops",
            ops,
            "--seconds",
            MOST_SECONDS,
            *options,
        ]
        start = time.monotonic()
        with subprocess.Popen(list(map(str, command)), cwd=folder, stdout=DEVNULL, stderr=DEVNULL) as campaign:
            while campaign.poll() is None:
                time.sleep(1)
                if any(re.search(pattern, case.read_text()) for case in Path(folder).glob("corpus/*/new/*.case")):
                    campaign.kill()
                    return time.monotonic() - start
    return None


def main(only: list[str], seed: int) -> bool:
    """Whether each was found in time."""
    missed = False
    for name, (target, release, pattern) in HUNTS.items():
        if name in only or not only:
            seconds = seconds_to_find(target, release, pattern, OPS.get(name, "ruled"), seed)
            missed |= seconds is None or seconds > MOST_SECONDS
            outcome = "MISSED" if seconds is None else f"{seconds:.0f} s"
            print(f"{name:<30}{target:<11}{release or 'pinned':<8}{outcome:>8}", flush=True)
    return not missed

"""How long campaigns take to find real bugs, from an empty corpus and with no finding known."""

import math
import os
import re
import subprocess
import textwrap
import time
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from runs import BIN, scratch, stridefuzz

MOST_SECONDS = 600


class Hunt(NamedTuple):
    target: str
    pattern: str  # what the saved case must hold
    release: str = ""  # if it is not the pinned one
    ops: str = "ruled"
    load: str = ""  # of custom_ops


HUNTS = {
    "slice-huge-step": Hunt("eager", r"signature: slice shape"),
    "as-strided-beyond-input": Hunt("lazy", r"signature: \S+ refuses in lazy.*as_strided\("),
    "unfold-empty-dim": Hunt("inductor", r"signature: \S+ refuses.*ZeroDivisionError.*unfold\(", "2.1"),
    "clone-size-one": Hunt("inductor", r"signature: \S*clone cosmetic", "2.8"),
    "threshold-size-one": Hunt("fake", r"signature: \S*threshold cosmetic"),
    "write-through-gaps": Hunt("aot-eager", r"signature: unfold values"),
    "past-storage": Hunt("inductor", r"signature: as_strided out-of-bounds"),
    "scattered-diagonal-gradient": Hunt(
        "inductor", r"signature: diagonal_scatter values [^\n]*for backward", "2.8", "diagonal_scatter"
    ),
    "unbatched-result-last": Hunt("vmap", r"in_dims: \S*unbatched.*out_dim: last", "2.8"),
    "row-max-mixed-layouts": Hunt(
        "inductor", r"signature: \S*max values [^\n]*\nobserved: [^\n]* result 1 ", "2.8", "max.dim"
    ),
    # Bugs between ops, from public reports. Each campaign has the ops of its report.
    "argmax-of-pooled": Hunt(
        "inductor", r"signature: \S*argmax\S* values in inductor", ops="adaptive_avg_pool1d,argmax"
    ),
    "offset-of-dropped-clone": Hunt(
        "inductor",
        r" values in inductor.*clone.*first_cells",
        ops="slice,clone,probe::first_cells",
        load="first_cells.py",
    ),
    "fused-encoder-layer": Hunt("inductor", r"signature: \S+ (refuses|strides) ", ops="_transformer_encoder_layer_fwd"),
    "view-of-aliased-input": Hunt("aot-eager", r" values in aot-eager.*inputs: views", ops="mul_,select,slice"),
    "saved-view-loses-version": Hunt("inductor", r"signature: \S+ values .*between: write", ops="mm,sum"),
    "export-on-other-strides": Hunt("export", r" refuses in export for example.*view", ops="contiguous,view"),
    "clone-between-two-writes": Hunt(
        "inductor", r" values in inductor.*\w_[.(].*clone.*\w_[.(]", ops="select,fill_,clone,add_"
    ),
    "roll-after-index-copy": Hunt(
        "inductor",
        r" values in inductor.*(roll|flip)[.(].*_[.(]",
        ops="reshape,index_copy_,index_select,flip,roll,copy_",
    ),
}


def python_of(release: str) -> Path:
    """bisect installs it."""
    stridefuzz("bisect", Path(__file__).parents[1] / "corpus/seeds/write-through-gaps.case", "--releases", release)
    return Path(os.environ["STRIDEFUZZ_CACHE"], f"torch-{release}.0")


def seconds_to_find(hunt: Hunt, seed: int, jobs: int) -> tuple[float, str] | None:
    """With the case."""
    options = ["--target", hunt.target, "--ops", hunt.ops, "--known", "none", "--jobs", jobs, "--seed", seed]
    options += ["--python", python_of(hunt.release)] if hunt.release else []
    options += ["--load", Path(__file__).with_name("custom_ops") / hunt.load] if hunt.load else []
    command = [BIN / "stridefuzz", "fuzz", "--seconds", MOST_SECONDS, *options]
    with scratch() as folder:
        start = time.monotonic()
        with subprocess.Popen(list(map(str, command)), cwd=folder, stdout=DEVNULL, stderr=DEVNULL) as campaign:
            while campaign.poll() is None:
                time.sleep(1)
                for case in map(Path.read_text, Path(folder).glob("corpus/*/new/*.case")):
                    if re.search(hunt.pattern, case, re.DOTALL):
                        campaign.kill()
                        return time.monotonic() - start, case
    return None


def main(only: list[str], seed: int, jobs: int) -> bool:
    """Whether each was found in time. Its calls are shown, since a pattern may fit another bug too."""
    missed = False
    for name in only or HUNTS:
        hunt = HUNTS[name]
        seconds, case = seconds_to_find(hunt, seed, jobs) or (math.inf, "")
        missed |= seconds > MOST_SECONDS
        outcome = f"{seconds:.0f} s" if case else "MISSED"
        print(f"{name:<30}{hunt.target:<11}{hunt.release or 'pinned':<8}{outcome:>8}")
        print(textwrap.indent(case.split("\nimport ")[0], "    "), flush=True)
    return not missed

"""How fast campaigns find the planted faults, from an empty corpus, and what they make of them."""

import argparse
import os
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor

from runs import BIN, Summary, calls, stridefuzz

LIBRARY = BIN / "libplanted_faults.so"
MOST_SECONDS = 30
MOST_CALLS = 3


def planted_faults() -> dict[str, str]:
    """The op of each fault, by the fault's name."""
    script = f"import torch; torch.ops.load_library({str(LIBRARY)!r})"
    listing = subprocess.check_output(
        ["python3", "-c", script], text=True, env=os.environ | {"STRIDEFUZZ_FAULT": "list"}
    )
    return {name: op for name, op in map(str.split, listing.splitlines()) if name != "flaky"}


def hunt(fault: str, options: argparse.Namespace) -> Summary:
    flags = ["--seconds", options.linger] if options.linger else ["--seconds", MOST_SECONDS, "--fail-fast"]
    if options.blind:
        flags.append("--blind")
    return stridefuzz(
        "fuzz", "--jobs", 1, "--seed", options.seed, "--load", LIBRARY, *flags, environment={"STRIDEFUZZ_FAULT": fault}
    )


def main(options: argparse.Namespace) -> bool:
    """Whether every fault gave just one finding, in its own op, minimized and in time."""
    faults = {name: op for name, op in planted_faults().items() if not options.only or name in options.only}
    seconds, call_counts, minimizing, good = [], [], [], 0
    print(f"{'fault':<36}{'CPU s':>7}{'calls made':>12}{'minimize s':>12}  findings (op, kind, calls in the case)")
    with ThreadPoolExecutor(options.parallel) as pool:
        for (name, op), summary in zip(faults.items(), pool.map(lambda name: hunt(name, options), faults), strict=True):
            new = [finding for finding in summary["findings"] if finding["status"] == "new"]
            right = len(new) == 1 and new[0]["op"] == op and new[0]["calls"] <= MOST_CALLS
            right = right and (bool(options.linger) or summary["cpu_seconds"] <= MOST_SECONDS)
            good += right
            seconds.append(summary["cpu_seconds"])
            call_counts.append(calls(summary))
            minimizing.append(max((finding["seconds_to_minimize"] for finding in new), default=0.0))
            found = ", ".join(f"{finding['op']} {finding['kind']} {finding['calls']}" for finding in new)
            row = f"{name:<36}{seconds[-1]:>7.1f}{call_counts[-1]:>12,}{minimizing[-1]:>12.2f}  {found}"
            print(row if right else f"{row}  <- MISSED", flush=True)
    print(f"{good} of {len(faults)} faults gave exactly their own finding")
    print(
        f"CPU seconds, start-up and triage included: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}"
    )
    print(
        f"calls made: median {statistics.median(call_counts):,.0f}, mean {statistics.mean(call_counts):,.0f}, "
        f"most {max(call_counts):,}"
    )
    print(f"seconds to minimize: median {statistics.median(minimizing):.2f}, most {max(minimizing):.2f}")
    return good == len(faults)

"""Speed, as ratios to baselines that are measured in the same run."""

import subprocess
import sys
from pathlib import Path

from runs import BIN, calls, stridefuzz

SWEEP_SHARDS = 7
FUZZ_SECONDS = 30


def baseline(*command: object) -> float:
    count, seconds = subprocess.check_output(list(map(str, command)), text=True).split()
    return int(count) / float(seconds)


def main() -> None:
    sweep = stridefuzz("sweep", "--jobs", 1, "--shard", f"1/{SWEEP_SHARDS}")
    bare_sweep = baseline(BIN / "bare_libtorch", "sweep", SWEEP_SHARDS)
    one = stridefuzz("fuzz", "--jobs", 1, "--seconds", FUZZ_SECONDS, "--seed", 1)
    bare_fuzz = baseline(BIN / "bare_libtorch", "fuzz", 100_000)
    python = baseline(sys.executable, Path(__file__).with_name("python_loop.py"), 5)
    two = stridefuzz("fuzz", "--jobs", 2, "--seconds", FUZZ_SECONDS, "--seed", 1)

    swept, fuzzed = calls(sweep) / sweep["cpu_seconds"], calls(one) / one["cpu_seconds"]
    rows = [
        ("sweep, against bare libtorch on the same calls", swept, bare_sweep),
        ("fuzz, against bare libtorch on the valid calls", fuzzed, bare_fuzz),
        ("fuzz, against a plain Python loop", fuzzed, python),
        ("bare libtorch on the valid calls, against that loop", bare_fuzz, python),
        ("two jobs against one, by the clock", calls(two) / two["seconds"], calls(one) / one["seconds"]),
    ]
    print(f"{'calls per CPU second':<54}{'this':>10}{'baseline':>10}{'ratio':>8}")
    for name, rate, base in rows:
        print(f"{name:<54}{rate:>10,.0f}{base:>10,.0f}{rate / base:>8.2f}")

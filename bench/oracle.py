"""The comparison of values itself: the faults in results that it catches, and the correct kernels that it blames."""

import argparse
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import reach
from runs import BIN, output_of

PARTS = ("faults", "alarms")
PROCESSES = 2
CALLS_OF_AN_OP = 60
LEAST_CAUGHT_BY_THE_CALL = 0.98


def planted_faults(options: argparse.Namespace) -> bool:
    reach.record_opinfo()

    def run_shard(shard: int) -> list[str]:
        return output_of(BIN / "spoilt_results", options.seed, CALLS_OF_AN_OP, shard, PROCESSES)

    with ThreadPoolExecutor(PROCESSES) as pool:
        words = [word for shard in pool.map(run_shard, range(PROCESSES)) for word in shard]
    rows = [words[i : i + 4] for i in range(0, len(words), 4)]
    print(f"{'':<20}{'overloads':>10}{'planted':>10}{'by the call':>14}{'by a campaign':>16}")
    for group in [*sorted({row[1] for row in rows}), *sorted({row[2] for row in rows}), "all"]:
        own = [row for row in rows if group in (row[1], row[2], "all")]
        by = Counter(row[3] for row in own)
        shares = f"{by['call'] / len(own):>14.2%}{1 - by['nothing'] / len(own):>16.2%}"
        print(f"{group:<20}{len({row[0] for row in own}):>10}{len(own):>10}{shares}")
    for op, dtype, fault, caught_by in rows:
        if caught_by == "nothing":
            print(f"MISSED {fault} in {op}, in {dtype}")
    return by["call"] >= LEAST_CAUGHT_BY_THE_CALL * len(rows) and by["nothing"] == 0


def check_kernel(name: str, seed: int) -> tuple[Counter[str], str]:
    """Gives the counts of calls and of excuses, and why the check failed if it did."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
    import torch
    from correct_kernels import KERNELS

    import stridefuzz

    torch.manual_seed(seed)
    kernel, make_arguments, targets = KERNELS[name]
    try:
        summary = stridefuzz.check(kernel, make_arguments(), targets=targets, seed=seed)
    except stridefuzz.Divergence as alarm:
        return Counter(), f"ALARM {name}, seed {seed}: {str(alarm).splitlines()[0]}"
    except stridefuzz.CannotJudge as error:
        return Counter(), f"NOT JUDGED {name}, seed {seed}: {error}"
    counts: Counter[str] = Counter()
    for target in summary["targets"]:
        counts.update({"calls compared": target["calls"], **target.get("excused", {})})
    return counts, ""


def false_alarms(options: argparse.Namespace) -> bool:
    from correct_kernels import KERNELS

    names = options.only or list(KERNELS)
    checks = [(name, seed) for seed in range(options.seed, options.seed + options.seeds) for name in names]
    total: Counter[str] = Counter()
    alarms = 0
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as pool:
        for counts, alarm in pool.map(check_kernel, *zip(*checks, strict=True)):
            total += counts
            if alarm:
                alarms += 1
                print(alarm, flush=True)
    for what, count in total.most_common():
        print(f"{count:>10,}  {what}")
    print(f"{alarms} of {len(checks)} checks of {len(names)} correct kernels fail")
    return alarms == 0


def main(options: argparse.Namespace) -> bool:
    parts = {"faults": planted_faults, "alarms": false_alarms}
    return all([parts[part](options) for part in options.parts or PARTS])

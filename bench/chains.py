"""How campaigns fare on bugs that lie between ops."""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runs import Summary, scratch, stridefuzz
from verdicts import new_errors

BACK_ENDS = Path(__file__).with_name("chain_faults.py")


def is_the_fault(finding: Summary) -> bool:
    with scratch() as folder:
        case = Path(folder, "found.case")
        case.write_text(finding["case_text"])
        return not new_errors(stridefuzz("replay", case, "--load", BACK_ENDS, "--target", "compile:sound"))


def main(options: argparse.Namespace) -> bool:
    from chain_faults import FAULTS

    def hunt(fault: str) -> tuple[float, list[int]]:
        budget = ("--seconds", options.seconds, "--jobs", 1, "--seed", options.seed, "--fail-fast")
        summary = stridefuzz("fuzz", "--load", BACK_ENDS, "--target", f"compile:{fault}", "--ops", "all", *budget)
        return summary["seconds"], [found["calls"] for found in new_errors(summary) if is_the_fault(found)]

    faults, lengths = options.only or FAULTS, []
    print(f"{'':<34}{'seconds':>8}{'calls in its case':>19}")
    with ThreadPoolExecutor(options.parallel) as pool:
        for fault, (seconds, calls) in zip(faults, pool.map(hunt, faults), strict=True):
            print(f"{fault:<34}{seconds:>8.0f}{min(calls) if calls else 'MISSED':>19}", flush=True)
            lengths += [min(calls)] if calls else []
    print(f"{len(lengths)} of {len(faults)} are found; calls in the median: {statistics.median(lengths or [0])}")
    return len(lengths) == len(faults)

"""The benchmarks: ./run bench speed|verdicts|check|oracle|strength|hunts|chains|memory."""

import argparse

import chains
import checking
import hunts
import memory
import oracle
import speed
import strength
import verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench", description="With no benchmark named, runs `speed`.")
    benchmarks = parser.add_subparsers(dest="benchmark")
    parser.set_defaults(parts=[], seed=1)
    ratios = benchmarks.add_parser("speed", help="speed and reach, against bare PyTorch and blind fuzzing")
    ratios.add_argument("parts", nargs="*", metavar="PART", choices=speed.PARTS, help="all by default")
    ratios.add_argument("--seed", type=int, default=1)
    red = benchmarks.add_parser("verdicts", help="planted regressions, and no change")
    red.add_argument("parts", nargs="*", metavar="PART", choices=verdicts.PARTS, help="all by default")
    red.add_argument("--only", nargs="+", default=[], help="names of regressions or of targets")
    red.add_argument("--folder", default="held_out", help="of bench/regressions")
    red.add_argument("--named", action="store_true", help="only campaigns on the ops that a regression names")
    red.add_argument("--seconds", type=float, default=60, help="for each campaign on a regression")
    red.add_argument("--minutes", type=float, default=10, help="for each unchanged target")
    red.add_argument("--parallel", type=int, default=2, help="campaigns at a time")
    red.add_argument("--seed", type=int, default=1)
    kernels = benchmarks.add_parser("check", help="stridefuzz.check, beside opcheck and gradcheck")
    kernels.add_argument("--seed", type=int, default=1)
    values = benchmarks.add_parser("oracle", help="faults planted in results, and false alarms on correct kernels")
    values.add_argument("parts", nargs="*", metavar="PART", choices=oracle.PARTS, help="all by default")
    values.add_argument("--only", nargs="+", default=[], help="names of correct kernels")
    values.add_argument("--seed", type=int, default=1, help="the first")
    values.add_argument("--seeds", type=int, default=20, help="for each correct kernel")
    faults = benchmarks.add_parser("strength", help="finding the planted faults")
    faults.add_argument("only", nargs="*", metavar="FAULT", help="all by default")
    faults.add_argument("--seed", type=int, default=1)
    faults.add_argument("--parallel", type=int, default=1, help="campaigns at a time")
    faults.add_argument("--blind", action="store_true", help="without guidance, for comparison")
    faults.add_argument("--linger", type=float, help="run each campaign this many seconds, to see if findings multiply")
    bugs = benchmarks.add_parser("hunts", help="finding real bugs; it installs PyTorch 2.1 and 2.8")
    bugs.add_argument("only", nargs="*", metavar="BUG", choices=hunts.HUNTS, help="all by default")
    bugs.add_argument("--seed", type=int, default=1)
    bugs.add_argument("--jobs", type=int, default=2)
    between = benchmarks.add_parser("chains", help="faults in a back end that need a chain of three kinds of op")
    between.add_argument("only", nargs="*", metavar="FAULT", help="all by default")
    between.add_argument("--seconds", type=float, default=180, help="for each")
    between.add_argument("--parallel", type=int, default=2, help="campaigns at a time")
    between.add_argument("--seed", type=int, default=1)
    benchmarks.add_parser("memory", help="a job's memory over time").add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()

    if options.benchmark == "verdicts":
        return 0 if verdicts.main(options) else 1
    if options.benchmark == "check":
        return 0 if checking.main(options.seed) else 1
    if options.benchmark == "oracle":
        return 0 if oracle.main(options) else 1
    if options.benchmark == "strength":
        return 0 if strength.main(options) else 1
    if options.benchmark == "chains":
        return 0 if chains.main(options) else 1
    if options.benchmark == "hunts":
        return 0 if hunts.main(options.only, options.seed, options.jobs) else 1
    if options.benchmark == "memory":
        memory.main(options.minutes)
    else:
        speed.main(options.parts, options.seed)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

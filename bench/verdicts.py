"""Whether a run is red just when something is wrong: on planted regressions, and on no change."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planted import REGRESSIONS, Regression, patched_python, regressions
from runs import Summary, calls, scratch, stridefuzz

PARTS = ("loaded", "patched", "unchanged")
UNCHANGED = (
    *("eager", "autograd", "meta", "fake", "decomp", "functionalize", "symbolic"),
    *("export", "aot-eager", "inductor", "inductor-dynamic", "lazy", "storage-hash"),
    *("vmap", "jvp", "subclass", "dtensor", "roundtrip", "aoti", "executorch", "xnnpack"),
)


def new_errors(summary: Summary) -> list[Summary]:
    return [found for found in summary["findings"] if found["status"] == "new" and found["level"] == "error"]


def is_its_doing(finding: Summary, regression: Regression) -> bool:
    """A campaign may also stop at a bug that PyTorch has anyway, whose values may differ from run to run."""
    with scratch() as folder:
        case = Path(folder, "found.case")
        case.write_text(finding["case_text"])
        # A back end that the regression brings does not exist without it.
        plain = ("--load", REGRESSIONS / "plain_backend.py") if ":" in regression.target else ()
        options = ("--known", "none", "--python", sys.executable, "--target", regression.target, *plain)
        clean = stridefuzz("replay", case, *options)
        if not new_errors(clean):
            return True
        loaded = stridefuzz("replay", case, "--load", regression.path, "--target", regression.target)
    return finding["observed"] not in clean["printed"] and bool(new_errors(loaded))


def hunt(regression: Regression, patched: bool, options: argparse.Namespace) -> tuple[str, float, str]:
    """How it came out as new: in a campaign on all ops, or else in one on the ops that it concerns."""
    with scratch() as folder:
        python = patched_python(regression.path, Path(folder))
        planting = ("--python", python) if patched else ("--load", regression.path)
        for way, ops in [("all ops", ("--ops", "all")), ("its ops", ("--ops", regression.ops))][options.named :]:
            campaign = ("fuzz", "--target", regression.target, "--jobs", 1, "--seed", options.seed, *planting, *ops)
            for stop in (("--fail-fast",), ()):
                summary = stridefuzz(*campaign, "--seconds", options.seconds, *stop)
                found = new_errors(summary)
                for finding in found:
                    if is_its_doing(finding, regression):
                        return way, summary["seconds"], finding["signatures"][0]["signature"]
                if not found:
                    break
    return "MISSED", 0, ""


def planted(patched: bool, options: argparse.Namespace) -> bool:
    chosen = [each for each in regressions(options.folder) if not options.only or each.path.stem in options.only]
    print(f"\n{'patched into PyTorch' if patched else 'given with --load':<52}{'new on':<9}seconds")
    ways: Counter[str] = Counter()
    with ThreadPoolExecutor(options.parallel) as pool:
        outcomes = pool.map(lambda one: hunt(one, patched, options), chosen)
        for each, (way, seconds, signature) in zip(chosen, outcomes, strict=True):
            ways[way] += 1
            name = each.path.stem + (" *" if each.known else "")
            print(f"{name:<52}{way:<9}{seconds:>7.0f}  {signature}", flush=True)
    found = len(chosen) - ways["MISSED"]
    print(f"{found} of {len(chosen)} are new, {ways['all ops']} of them with no --ops. ", end="")
    print(f"{sum(bool(each.known) for each in chosen)} (*) are in an op with an accepted finding of that kind.")
    return found == len(chosen)


def unchanged(options: argparse.Namespace) -> bool:
    def against_itself(target: str) -> Summary:
        budget = ("--seconds", 60 * options.minutes, "--jobs", 1, "--seed", options.seed)
        return stridefuzz("fuzz", "--target", target, "--ops", "all", "--against", sys.executable, *budget)

    targets = [target for target in UNCHANGED if not options.only or target in options.only]
    print(f"\n{'against itself':<18}{'exit':>5}{'calls':>12}{'ops':>10}{'new':>5}{'known':>7}{'fixed':>7}{'flaky':>7}")
    green = True
    with ThreadPoolExecutor(options.parallel) as pool:
        for target, summary in zip(targets, pool.map(against_itself, targets), strict=True):
            green &= summary["exit"] == 0
            statuses = Counter(finding["status"] for finding in summary["findings"])
            ops = "{compared}/{chosen}".format(**summary["targets"][0]["coverage"])
            counts = "{:>5}{:>7}{:>7}{:>7}".format(*(statuses[each] for each in ("new", "known", "fixed", "flaky")))
            print(f"{target:<18}{summary['exit']:>5}{calls(summary):>12,}{ops:>10}{counts}", flush=True)
            for finding in summary["findings"]:
                if finding["status"] != "known":
                    print(f"  {finding['status']} {finding['id']}: {finding['observed']}\n{finding['case_text']}")
    return green


def main(options: argparse.Namespace) -> bool:
    runs = {
        "loaded": lambda: planted(False, options),
        "patched": lambda: planted(True, options),
        "unchanged": lambda: unchanged(options),
    }
    return all([runs[part]() for part in options.parts or PARTS])

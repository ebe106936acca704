"""Whether a run is red just when something is wrong: on planted regressions, on no change, and between two releases."""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hunts import python_of
from planted import REGRESSIONS, Regression, patched_python, regressions
from runs import Summary, calls, scratch, stridefuzz

PARTS = ("loaded", "patched", "unchanged", "releases")
UNCHANGED = (
    *("eager", "autograd", "meta", "fake", "decomp", "functionalize", "symbolic"),
    *("export", "aot-eager", "inductor", "inductor-dynamic", "lazy", "storage-hash"),
    *("vmap", "jvp", "subclass", "dtensor", "roundtrip", "aoti", "executorch", "xnnpack"),
)
OLD_RELEASE = "2.8"


def new_errors(summary: Summary) -> list[Summary]:
    return [found for found in summary["findings"] if found["status"] == "new" and found["level"] == "error"]


def last_words(script: str, python: object) -> str | None:
    """How a reproducer fails. None if it passes."""
    with scratch() as folder:
        path = Path(folder, "reproducer.py")
        path.write_text(script)
        settings = os.environ | {"TORCHINDUCTOR_CACHE_DIR": folder, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        done = subprocess.run([str(python), path], capture_output=True, text=True, env=settings, check=False)
    # A compiler adds the user's code and advice below its exception.
    lines = re.findall(r"(?m)^[\w.]*[A-Z]\w+: .*", done.stderr) or done.stderr.splitlines()
    return f"status {done.returncode}: {''.join(lines[-1:])[:160]}" if done.returncode else None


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


def releases(options: argparse.Namespace) -> bool:
    """A new finding's script must fail on the pinned release, and on the old one pass or fail in another way."""
    old = python_of(OLD_RELEASE) / "bin/python"

    def compare(target: str) -> tuple[Counter[str], list[str]]:
        budget = ("--seconds", 2 * options.seconds, "--jobs", 1, "--seed", options.seed)
        summary = stridefuzz("fuzz", "--target", target, "--against", old, *budget)
        counts = Counter(finding["status"] for finding in summary["findings"])
        lines = []
        for finding in (each for each in summary["findings"] if each["status"] == "new"):
            now, before = (last_words(finding["script"], python) for python in (sys.executable, old))
            outcome = "UNCONFIRMED" if now is None or now == before else "passes" if before is None else "differs"
            counts[outcome] += 1
            lines.append(f"  {outcome:<12}{finding['level']:<6}{finding['id']}: {now} | {before}")
        return counts, lines

    targets = [target for target in ("inductor", "fake", "eager") if not options.only or target in options.only]
    columns = ("known", "fixed", "new", "passes", "differs", "UNCONFIRMED")
    print(f"\n{'against ' + OLD_RELEASE:<14}" + "".join(f"{column.lower():>12}" for column in columns))
    confirmed = True
    with ThreadPoolExecutor(options.parallel) as pool:
        for target, (counts, lines) in zip(targets, pool.map(compare, targets), strict=True):
            confirmed &= counts["UNCONFIRMED"] == 0
            print(
                f"{target:<14}" + "".join(f"{counts[column]:>12}" for column in columns), *lines, sep="\n", flush=True
            )
    return confirmed


def main(options: argparse.Namespace) -> bool:
    runs = {
        "loaded": lambda: planted(False, options),
        "patched": lambda: planted(True, options),
        "unchanged": lambda: unchanged(options),
        "releases": lambda: releases(options),
    }
    return all([runs[part]() for part in options.parts or PARTS])

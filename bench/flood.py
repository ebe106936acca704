"""Into how many findings a campaign that knows nothing splits each cause. Accepted findings stand for the causes."""

import re
from collections import Counter
from pathlib import Path

from runs import scratch, stridefuzz

TARGETS = ("meta", "fake", "decomp", "functionalize", "lazy", "export", "aot-eager", "symbolic", "inductor")


def cause_by_finding(target: str, seconds: float, seed: int) -> dict[str, str | None]:
    """Of a finding's first case. None if no accepted finding explains that."""
    with scratch() as folder:
        corpus = Path(folder, "corpus")
        options = ("--target", target, "--seconds", seconds, "--seed", seed, "--jobs", 1, "--known", "none")
        ids = [
            found["id"] for found in stridefuzz("fuzz", *options, corpus=corpus)["findings"] if found["status"] == "new"
        ]
        cases = [corpus / "regressions/new" / f"{name}.case" for name in ids]
        printed = stridefuzz("replay", *cases, "--target", target)["printed"]
    known = dict(re.findall(r"([^/\n]+)\.case: known (\S+)", printed))
    return {name: known.get(name) for name in ids}


def main(only: list[str], seconds: float, seed: int) -> None:
    print(f"{'target':<16}{'findings':>9}{'causes':>8}{'most':>6}{'unexplained':>13}")
    for target in only or TARGETS:
        causes = cause_by_finding(target, seconds, seed)
        counts = Counter(cause for cause in causes.values() if cause)
        unexplained = [name for name, cause in causes.items() if not cause]
        most = max(counts.values(), default=0)
        print(f"{target:<16}{len(causes):>9}{len(counts):>8}{most:>6}{len(unexplained):>13}", flush=True)
        for cause in (cause for cause, count in counts.items() if count > 2):
            print(f"  {cause}: {' '.join(name for name in causes if causes[name] == cause)}")

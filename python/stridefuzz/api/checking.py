"""`stridefuzz.check`: a short campaign on one op, from one sample."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Mapping, Sequence

from stridefuzz import caches
from stridefuzz.api.outcomes import CannotJudge, Divergence

if TYPE_CHECKING:
    from stridefuzz.api.forking import Command, Hub
    from stridefuzz.api.subjects import Subject

DEFAULT_TARGETS = ("eager", "fake", "autograd")
# A program on autograd makes ten calls, and one on a compiler takes a second.
DEFAULT_RUNS = {"eager": 300, "fake": 100, "autograd": 50}
OTHER_RUNS = 20
BAD_INPUT = 2  # an exit code


@dataclasses.dataclass
class Session:
    """What the pytest plug-in sets."""

    seconds: float | None = None
    runs: int | None = None
    seed: int = 0
    # Gives the key under which the failures of the next check are kept, for the next time.
    next_corpus: Callable[[], Path | None] = lambda: None
    # Hears of each default target on which nothing could be compared.
    passed_over: Callable[[str], None] = lambda _: None


session = Session()


def why_not_judged(summary: dict[str, Any]) -> str:
    """Empty if a valid call was compared."""
    if not summary["targets"]:
        return "; ".join(summary["troubles"])
    (target,) = summary["targets"]
    if any(op["valid"] for op in target["ops"].values()):
        return "" if summary["complete"] else "; ".join(summary["troubles"]) or "it was interrupted"
    words = [op["why"] for op in target["ops"].values() if "why" in op]
    commonest = sorted(target["skips"], key=target["skips"].get)[-1:]
    return ": ".join(dict.fromkeys(commonest + words)) or "no call was made"


def united(summaries: dict[str, dict[str, Any]], not_judged: dict[str, str]) -> dict[str, Any]:
    every = list(summaries.values())
    return {
        **every[0],
        "seconds": max(summary["seconds"] for summary in every),
        "cpu_seconds": sum(summary["cpu_seconds"] for summary in every),
        **{key: [item for summary in every for item in summary[key]] for key in ("targets", "findings")},
        "troubles": [],
        "not_judged": not_judged,
    }


def conclude(hub: Hub, subject: Subject, commands: dict[str, Command], required: Sequence[str]) -> dict[str, Any]:
    __tracebackhide__ = True
    from stridefuzz.api.messages import raise_first_error

    summaries, not_judged = {}, {}
    for target, command in commands.items():
        # Eager has taken the same options, so it is the op that this target does not take.
        if target not in required and command.process.wait() == BAD_INPUT:
            not_judged[target] = "the target does not take such an op"
            continue
        summaries[target] = command.summary()
        raise_first_error(hub, command, subject)
    not_judged.update({target: why for target, summary in summaries.items() if (why := why_not_judged(summary))})
    for target, why in not_judged.items():
        text = f"{subject.title} is not judged on {target}: {why}"
        # Only the lack of a fake kernel or of a gradient is no failure, and only if nobody asked for that target.
        broke_down = target in summaries and not (summaries[target]["complete"] and summaries[target]["targets"])
        if target in required or broke_down:
            raise CannotJudge(text)
        session.passed_over(text)
    return united(summaries, not_judged)


def remember(corpus: Path | None, key: Path | None, earlier: Path | None) -> None:
    """Keeps the failures in the corpus for the next time, in place of the earlier ones."""
    if earlier:
        caches.discard(earlier)
    if corpus and key:
        with contextlib.suppress(OSError):  # the cache may be read-only
            caches.keep(corpus, key)


def check(
    op: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    targets: str | Sequence[str] | None = None,
    seconds: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    only_layouts: bool = False,
    may_refuse: bool = False,
    timeout: float = 10,
) -> dict[str, Any]:
    """Checks that `op(*args, **kwargs)` does not depend on the layouts of its tensors.

    Args:
        op: An operator, or any callable on tensors.
        args: One valid call. Its layouts, sizes and dtypes are varied, and an operator's other arguments too.
        kwargs: The keyword arguments of that call.
        targets: By default `eager` (the kernel), `fake` (the fake kernel) and `autograd` (the gradient). The last two
            are passed over if the op has none, unless they are named here.
        seconds: How long to go on, in place of `runs`. The check is then no longer deterministic.
        runs: How many calls to try on each target.
        seed: Of those calls; by default 0.
        only_layouts: Keeps the sample's sizes, dtypes and other arguments, for a kernel that does not check them.
        may_refuse: Lets the op raise an error for a layout that it does not support.
        timeout: Seconds after which a call counts as hanging.

    Returns:
        The run's summary, as in summary.json. `not_judged` gives the reason for each target that was passed over.

    Raises:
        Divergence: With the minimized reproducer.
        CannotJudge: If the op fails on the sample, or a target that is needed compared no call.
    """
    __tracebackhide__ = True
    import torch

    from stridefuzz.api.forking import forked_hub
    from stridefuzz.api.subjects import subject_of
    from stridefuzz.worker import listing

    subject = subject_of(op, args, kwargs or {})
    named = None if targets is None else targets.split(",") if isinstance(targets, str) else list(targets)
    if named == []:
        raise ValueError("expected at least one target")
    if seconds is not None and runs is not None:
        raise ValueError("expected `seconds` or `runs`, but not both")
    if seconds is None and runs is None:
        seconds, runs = session.seconds, session.runs
    chosen = list(dict.fromkeys(name.strip() for name in named or DEFAULT_TARGETS))

    with tempfile.TemporaryDirectory(prefix="stridefuzz-check-") as scratch:
        folder = Path(scratch)
        corpus = folder / "corpus"
        key = session.next_corpus()
        failures = caches.find(key) if key else None
        if failures:
            shutil.copytree(failures, corpus)

        def prepare() -> None:
            (folder / "sample").write_text(subject.prepare())
            listing.only[subject.name] = ["may_refuse"] * may_refuse
            if "autograd" in chosen:
                # Where there is an accelerator, PyTorch refuses this in a fork of a process that has run a backward.
                torch.ones(1, requires_grad=True).sum().backward()

        # PyTorch's own known bugs are not the caller's to mend.
        ops = subject.name.replace("aten::", "")
        options = ["--ops", ops if "." in ops else f"{ops}.default", "--recorded", folder / "sample", "--fail-fast"]
        options += ["--seed", session.seed if seed is None else seed, "--jobs", 1, "--timeout", timeout]
        options += ["--known", "none"] * (ops == subject.name) + ["--only-layouts"] * only_layouts
        with forked_hub(folder, prepare, f"on contiguous copies of its arguments, {subject.title}") as hub:
            commands = {}
            for target in chosen:
                count = DEFAULT_RUNS.get(target, OTHER_RUNS) if runs is None else runs
                budget = ["--runs", count] if seconds is None else ["--seconds", seconds]
                commands[target] = hub.start("fuzz", "--target", target, "--corpus", corpus / target, *budget, *options)
            try:
                summary = conclude(hub, subject, commands, chosen if named else ["eager"])
            except Divergence:
                hub.stop_commands()
                remember(corpus, key, failures)
                raise
        remember(None, key, failures)
        return summary

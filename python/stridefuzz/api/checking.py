"""`stridefuzz.check`: a short campaign on one op, from one sample."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Mapping, Sequence

from stridefuzz import caches
from stridefuzz.api.outcomes import CannotJudge, Divergence

if TYPE_CHECKING:
    from stridefuzz.api.forking import Command, Hub
    from stridefuzz.api.subjects import Contract, Subject

DEFAULT_TARGETS = ("eager", "fake", "autograd")
# A program on autograd makes ten calls, and one on a compiler takes a second.
DEFAULT_RUNS = {"eager": 200, "fake": 40, "autograd": 25}
OTHER_RUNS = 20
# A kernel that takes only large tensors gets fewer calls, down to a tenth.
ELEMENTS_OF_ALL_RUNS = 1 << 22
NON_CONTIGUOUS = ("permuted", "gapped", "broadcast", "overlapping")
BAD_INPUT = 2  # an exit code


@dataclasses.dataclass
class Session:
    """What the pytest plug-in sets."""

    seconds: float | None = None
    runs: int | None = None
    seed: int = 0
    # Gives the key under which the failures of the next check are kept, for the next time.
    next_corpus: Callable[[], Path | None] = lambda: None
    # Hears what each check has done.
    report: Callable[[str], None] = lambda _: None


session = Session()


def why_not_judged(summary: dict[str, Any]) -> str:
    """Empty if a valid call was compared on a non-contiguous operand."""
    if not summary["targets"]:
        return "; ".join(summary["troubles"])
    (target,) = summary["targets"]
    commonest = sorted(target["skips"], key=target["skips"].get)[-1:]
    if any(op["valid"] for op in target["ops"].values()):
        if not summary["complete"]:
            return "; ".join(summary["troubles"]) or "it was interrupted"
        is_strided = any(target["reached"][layout] for layout in NON_CONTIGUOUS)
        return "" if is_strided else ": ".join(["no non-contiguous call was compared", *commonest])
    words = [op["why"] for op in target["ops"].values() if "why" in op]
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


def line_about(subject: Subject, summary: dict[str, Any]) -> str:
    parts = []
    for target in summary["targets"]:
        counts = [f"{target['reached'][each]} {each}" for each in (*NON_CONTIGUOUS, "at an offset", "empty")]
        counts += [f"{count} skipped: {why}" for why, count in target["skips"].items()]
        counts += [f"{count} excused: {why}" for why, count in target.get("excused", {}).items()]
        if target["name"] not in summary["not_judged"]:
            parts.append(f"{target['calls']} calls on {target['name']} ({'; '.join(counts)})")
    parts += [f"{subject.title} is not judged on {target}: {why}" for target, why in summary["not_judged"].items()]
    return f"{subject.title}: {'. '.join(parts + summary['notes'])}."


def conclude(hub: Hub, subject: Subject, commands: dict[str, Command], required: Sequence[str]) -> dict[str, Any]:
    __tracebackhide__ = True
    from stridefuzz.api.messages import raise_first_error, raise_wrong_gradient

    summaries, not_judged = {}, dict(subject.contract.not_judged)
    for target, command in commands.items():
        # Eager has taken the same options, so it is the op that this target does not take.
        if target not in required and command.process.wait() == BAD_INPUT:
            not_judged[target] = "the target does not take such an op"
            continue
        summaries[target] = command.summary()
        raise_first_error(hub, command, subject)
    raise_wrong_gradient(subject)
    not_judged.update({target: why for target, summary in summaries.items() if (why := why_not_judged(summary))})
    for target, why in not_judged.items():
        # Only the lack of a fake kernel or of a gradient is no failure, and only if nobody asked for that target.
        broke_down = target in summaries and not (summaries[target]["complete"] and summaries[target]["targets"])
        if target in required or broke_down:
            raise CannotJudge(f"{subject.title} is not judged on {target}: {why}")
    return {**united(summaries, not_judged), "notes": subject.contract.notes}


@contextlib.contextmanager
def hub_for(subject: Subject, folder: Path, targets: list[str], only_layouts: bool, timeout: float) -> Iterator[Hub]:
    """The subject then has its contract."""
    from stridefuzz.api import forking, learning

    def prepare() -> Contract:
        subject.contract = learning.learn_in_forks(subject, targets, only_layouts, timeout)
        subject.register()
        return subject.contract

    if not subject.device and forking.can_fork("autograd" in targets):
        with forking.forked_hub(folder, prepare, f"on contiguous copies of its arguments, {subject.title}") as hub:
            subject.contract = hub.prepared
            yield hub
        return
    from stridefuzz.api.afresh import prepare_afresh

    loader = prepare_afresh(subject, folder, targets, only_layouts, timeout)
    hub = forking.Hub(folder, options=["--load", loader, "--device", subject.device or "cpu"])
    try:
        yield hub
    finally:
        hub.stop_commands()


def runs_for(target: str, subject: Subject) -> int:
    usual = DEFAULT_RUNS.get(target, OTHER_RUNS)
    share = ELEMENTS_OF_ALL_RUNS / DEFAULT_RUNS["eager"] / max(subject.contract.least_elements, 1)
    return round(usual * min(max(share, 0.1), 1))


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
    reference: Callable[..., Any] | None = None,
    mutates: Iterable[int | str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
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
        args: One valid call. Its layouts and sizes are varied, and its dtype as far as the op takes others.
        kwargs: The keyword arguments of that call.
        reference: A callable with the same arguments, which gives the right values and gradients.
        mutates: The arguments that a callable may write to, by position or name. By default, those that it does
            write to on the sample.
        rtol: For floating results; by default that of `torch.testing.assert_close`.
        atol: Likewise.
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
        CannotJudge: If the op fails on the sample, or a target that is needed compared no non-contiguous call.
    """
    __tracebackhide__ = True
    from stridefuzz.api.subjects import Subject

    subject = Subject(op, args, kwargs or {}, reference, mutates)
    subject.tags = ["may_refuse"] * may_refuse
    for name, tolerance in {"rtol": rtol, "atol": atol}.items():
        if tolerance is not None and not 0 <= tolerance < float("inf"):
            raise ValueError(f"expected an {name} that is finite and not negative, but found {tolerance}")
        subject.tags += [] if tolerance is None else [f"{name}={float(tolerance)}"]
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

        options = ["--recorded", folder / "samples", "--fail-fast", "--jobs", 1, "--timeout", timeout]
        options += ["--seed", session.seed if seed is None else seed] + ["--only-layouts"] * only_layouts
        with hub_for(subject, folder, chosen, only_layouts, timeout) as hub:
            (folder / "samples").write_text(subject.contract.samples)
            # PyTorch's own known bugs are not the caller's to mend.
            options += [] if subject.is_pytorchs and hub.descriptors else ["--known", "none"]
            commands = {}
            for target in (each for each in chosen if each not in subject.contract.not_judged):
                name = subject.op_for(target).replace("aten::", "")
                budget = ["--runs", runs_for(target, subject) if runs is None else runs]
                own: list[object] = ["--target", target, "--ops", name if "." in name else f"{name}.default"]
                own += ["--corpus", corpus / target, *(budget if seconds is None else ["--seconds", seconds])]
                commands[target] = hub.start("fuzz", *own, *options)
            try:
                summary = conclude(hub, subject, commands, chosen if named else ["eager"])
            except Divergence as divergence:
                session.report(str(divergence).partition("\n")[0])
                hub.stop_commands()
                remember(corpus, key, failures)
                raise
        remember(None, key, failures)
        session.report(line_about(subject, summary))
        return summary

"""Turns a finding into the message of a failed test."""

from __future__ import annotations

import os
import textwrap
import warnings
from typing import Callable

import torch

from stridefuzz.api.forking import Command, Hub, ending_of, fork
from stridefuzz.api.outcomes import Divergence
from stridefuzz.api.subjects import Subject
from stridefuzz.wire import Json

SEEN = 7  # an exit status
OF_MEMORY = ("crash", "out-of-bounds")
GUARDS_HINT = "These lines may pass by themselves: the check lays each tensor against a page that cannot be touched."
GRADIENT_HINT = "If its gradient is meant to differ, as a straight-through estimator's is, pass a reference."
REFUSAL_HINT = "If it refuses such layouts on purpose, pass may_refuse=True."


def shows(snippet: str, finding: Json, prepare: Callable[[], object]) -> bool:
    """Whether the snippet fails as the finding does. A hang is not waited for."""

    def run() -> None:
        prepare()
        try:
            exec(snippet, {"torch": torch})
        except Exception as error:
            os._exit(SEEN if isinstance(error, AssertionError) != (finding["kind"] == "refuses") else 0)

    if finding["kind"] == "hang":
        return True
    ending = ending_of(fork(run))
    return ending.startswith("SIG") if finding["kind"] == "crash" else ending == f"status {SEEN}"


def reproducer_of(finding: Json, command: Command, subject: Subject | None, can_fork: bool) -> tuple[str, bool]:
    """Also says whether it is taken to show the bug. Only a fork can try that."""
    target = finding["target"]
    snippet, full = finding["snippet"], (command.out / finding["python"]).read_text()
    if subject:
        snippet, full = (subject.with_reference(each, target) for each in (snippet, full))
    is_shown = bool(snippet) and (
        not can_fork or shows(snippet, finding, subject.register if subject else lambda: None)
    )
    source = snippet if is_shown or (snippet and finding["kind"] in OF_MEMORY) else full
    return subject.as_its_author_writes(source, target) if subject else source, is_shown


def raise_wrong_gradient(subject: Subject) -> None:
    __tracebackhide__ = True
    if subject.contract.wrong_gradient:
        kind, observed = subject.contract.wrong_gradient
        finding = {"target": "autograd", "kind": kind, "observed": observed, "status": "new", "level": "error"}
        hint = f"\n\n{GRADIENT_HINT}" if kind == "values" else ""
        raise Divergence(f"{subject.title} diverges on autograd [{kind}]: {observed}{hint}", finding)


def raise_first_error(hub: Hub, command: Command, subject: Subject | None = None) -> None:
    __tracebackhide__ = True
    for finding in command.summary()["findings"]:
        title = subject.title if subject else finding["op"]
        headline = f"{title} diverges on {finding['target']} [{finding['kind']}]: {finding['observed']}"
        if finding["status"] == "flaky":
            warnings.warn(f"{headline}; but not when the call is repeated", RuntimeWarning, stacklevel=4)
        if finding["level"] != "error" or finding["status"] != "new":
            continue
        case = command.out / finding["case"]
        explained = hub.start("explain", case).printed()
        pictures = explained[explained.find("\nthe storage of ") : explained.rfind("\n")].strip("\n")
        reproducer, is_shown = reproducer_of(finding, command, subject, bool(hub.descriptors))
        parts = [
            headline,
            textwrap.indent(reproducer.rstrip(), "    "),
            GUARDS_HINT if not is_shown and finding["kind"] in OF_MEMORY else "",
            pictures if "\nthe storage of " in explained else "",
            REFUSAL_HINT if subject and (finding["kind"], finding["target"]) == ("refuses", "eager") else "",
        ]
        raise Divergence("\n\n".join(filter(None, parts)), finding, case.read_text())

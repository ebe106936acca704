"""Gives `check` its options and a memory of failures, and collects saved cases as tests."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import tempfile
from pathlib import Path
from typing import Any, Iterator

import pytest

from stridefuzz.api import checking
from stridefuzz.api.outcomes import CannotJudge, Divergence

REPORT = "stridefuzz"
# From pytest 7. An older one runs checks, but keeps no failures and collects no cases.
HAS_PATHLIB = hasattr(pytest, "version_tuple")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stridefuzz", "defaults for stridefuzz.check")
    group.addoption("--stridefuzz-runs", type=int, metavar="N", help="calls to try on each target")
    group.addoption("--stridefuzz-seconds", type=float, metavar="S", help="time for each check, in place of a count")
    group.addoption("--stridefuzz-seed", type=int, default=0, metavar="N", help="of the calls (default: 0)")


def pytest_configure(config: pytest.Config) -> None:
    runs, seconds, seed = (config.getoption(f"stridefuzz_{name}") for name in ("runs", "seconds", "seed"))
    if runs is not None and seconds is not None:
        raise pytest.UsageError("expected --stridefuzz-runs or --stridefuzz-seconds, but not both")
    if (runs is not None and runs <= 0) or (seconds is not None and not seconds > 0) or seed < 0:
        raise pytest.UsageError("stridefuzz: expected a budget above 0, and a seed that is not negative")
    checking.session = checking.Session(seconds, runs, seed)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    numbers = itertools.count()

    def next_corpus() -> Path | None:
        cache = getattr(item.config, "cache", None)  # `-p no:cacheprovider` turns it off
        own = hashlib.sha256(f"{item.nodeid} {next(numbers)}".encode(errors="replace")).hexdigest()[:16]
        with contextlib.suppress(OSError):  # it may be read-only
            return cache.mkdir("stridefuzz") / own if cache and HAS_PATHLIB else None
        return None

    checking.session.next_corpus = next_corpus
    # A report's properties reach the main process under xdist too.
    checking.session.report = lambda text: item.user_properties.append((REPORT, text))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.stats.get(outcome, [])]
    properties = ((report.nodeid, *each) for report in reports for each in getattr(report, "user_properties", ()))
    texts = [f"{test}: {text}" for test, key, text in properties if key == REPORT]
    if texts:
        terminalreporter.section("stridefuzz")
    for text in texts:
        terminalreporter.line(text)


def collect_case(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # Other tools have cases too, and a run's folder holds copies of all the findings that it has met.
    has_the_extension = file_path.name.lower().endswith((".case", ".case.txt"))
    if not has_the_extension or b"stridefuzz" not in file_path.read_bytes().replace(b"\0", b""):
        return None
    is_of_a_run = file_path.parent.name == "findings" and (file_path.parents[1] / "summary.json").exists()
    return None if is_of_a_run else CaseFile.from_parent(parent, path=file_path)


if HAS_PATHLIB:
    pytest_collect_file = collect_case


def accepted_folder_of(case: Path) -> Path | None:
    """Accepted findings lie in regressions/, or in its folder for their target."""
    folders = [] if case.parent.name == "new" else [case.parent, case.parent.parent]
    return next((folder for folder in folders if folder.name == "regressions"), None)


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield CaseItem.from_parent(self, name=self.path.stem)


class CaseItem(pytest.Item):
    def runtest(self) -> None:
        from stridefuzz.api.forking import forked_hub
        from stridefuzz.api.messages import raise_first_error

        with tempfile.TemporaryDirectory(prefix="stridefuzz-case-") as scratch:
            # A case that lies among accepted findings is known by them, as it is to `stridefuzz replay`.
            known = ["--known", folder] if (folder := accepted_folder_of(self.path)) else []
            with forked_hub(Path(scratch), lambda: None, "the worker") as hub:
                command = hub.start("replay", self.path, "--timeout", 10, *known)
                raise_first_error(hub, command)
                summary = command.summary()
        if summary["troubles"]:
            raise CannotJudge("\n".join(summary["troubles"]))
        for finding in summary["findings"]:
            if finding["status"] == "known":
                pytest.xfail(f"known as {finding['id']}: {finding['reason']}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        is_ours = isinstance(excinfo.value, (Divergence, CannotJudge))
        return str(excinfo.value) if is_ours else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name

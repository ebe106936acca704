"""The pytest plug-in, in real runs of pytest."""

import subprocess
import sys
from pathlib import Path

from command_case import SHIPPED, SLICE_CASE, CommandCase

SUITE = Path(__file__).parent / "op_suite/test_ops.py"
OFFSET_CASE = "s = storage(float32, 3); x = input(s, [2], [1], 1); torch.ops.mine.{}(x)"

SPY = """import stridefuzz, torch

def test_options():
    summary = stridefuzz.check(torch.sin, (torch.ones(3),), targets="eager")
    assert (summary["seed"], summary["targets"][0]["programs"]) == (5, 17)
"""


class PytestPluginTest(CommandCase):
    def pytest(self, *args, code=1):
        self.environment["PYTHONPATH"] = str(Path(__file__).parents[1] / "python")
        command = [sys.executable, "-B", "-m", "pytest", "-p", "stridefuzz.api.pytest_plugin", "-rA", *args]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_a_suite_with_saved_cases_runs_under_xdist(self):
        self.write("test_ops.py", SUITE.read_text())
        self.case("mended", OFFSET_CASE.format("right"))
        self.case("wrong", OFFSET_CASE.format("ignores_offset"))
        self.write("malformed.case", "stridefuzz 1\nflip(\n")
        self.write("foreign.case", "of another tool")
        self.write("run/summary.json", "{}")
        self.write("run/findings/copy.case", SLICE_CASE)
        self.write(
            "regressions/eager/slice.case", (SHIPPED / "regressions/eager/eager-slice.Tensor-d56dd5.case").read_text()
        )
        printed = self.pytest("-n", "2")
        for line in [
            *(f"PASSED test_ops.py::test_{name}" for name in ("right", "callable", "without_a_fake_kernel")),
            *(f"FAILED test_ops.py::test_{name}" for name in ("ignores_offset", "segfault")),
            *("PASSED mended.case", "FAILED wrong.case", "FAILED malformed.case", "XFAIL regressions/eager/slice.case"),
            *("malformed.case:3:1: expected", "function is not judged on fake", "4 failed, 4 passed, 1 xfailed"),
            "test_ops.py::test_right: mine::right: 200 calls on eager (",
        ]:
            self.assertIn(line, printed)

    def test_a_case_that_failed_is_tried_first_until_it_passes(self):
        suite = self.write("test_ops.py", SUITE.read_text())
        one_plain_call = ("-k", "offset", "--stridefuzz-runs", "1", "--stridefuzz-seed", "2")
        self.pytest(*one_plain_call, code=0)
        self.pytest("-k", "offset")
        self.assertIn("diverges on eager", self.pytest(*one_plain_call))
        suite.write_text(SUITE.read_text().replace("x.as_strided(x.shape, x.stride(), 0)", "x"))
        self.pytest("-k", "offset", code=0)
        self.assertEqual(list(self.folder.glob(".pytest_cache/d/stridefuzz/*")), [])

    def test_a_cache_that_cannot_be_written_does_no_harm(self):
        self.write("test_ops.py", SUITE.read_text())
        self.write("taken", "a file, in which no folder can be made")
        self.assertIn("diverges on eager", self.pytest("-k", "offset", "-o", "cache_dir=taken/cache"))

    def test_the_options_set_the_budget_and_the_seed(self):
        self.write("test_spy.py", SPY)
        self.pytest("--stridefuzz-runs", "17", "--stridefuzz-seed", "5", "-p", "no:cacheprovider", code=0)
        self.assertIn("not both", self.pytest("--stridefuzz-runs", "1", "--stridefuzz-seconds", "1", code=4))

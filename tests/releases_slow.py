"""Other releases, XLA, and all that is accepted. It installs several gigabytes into the cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch._dynamo  # noqa: F401 (imported once here, so that each forked script starts at once)
from command_case import GAPS, SHIPPED, CommandCase
from report_verdicts import ALL, CHAINS, VERDICTS, WHOLE_RUNS, VerdictCase
from reproducers_test import fails
from torch._inductor import config

CACHE = Path(os.environ["STRIDEFUZZ_CACHE"])
FLIP = "s = storage(float32, 1); x = input(s, [], []); flip(x, [0])"


def xla_python(release):
    prefix = CACHE / f"xla-{release}"
    if not (prefix / ".complete").exists():
        client = shutil.which("micromamba") or shutil.which("mamba") or "conda"
        subprocess.run(
            [client, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "python=3.11", "pip"],
            check=True,
        )
        subprocess.run(
            [prefix / "bin/pip", "install", f"torch=={release}", f"torch-xla=={release}", "numpy<2"], check=True
        )
        (prefix / ".complete").touch()
    return prefix


class ReportsTest(VerdictCase):
    def test_a_bug_between_calls_gets_a_case(self):
        for name, target in CHAINS.items():
            with self.subTest(name):
                self.stridefuzz("repro", SHIPPED / "reports" / name, code=1 if target else 0)
                self.assertIn(f"target: {target}\n" if target else "", self.summary().get("minimized") or "")

    def test_every_report_on_every_release(self):
        for release in ALL:
            # bisect installs it.
            self.stridefuzz("bisect", self.case("flip", FLIP), "--releases", release)
            python = [] if release == "2.14" else ["--python", CACHE / f"torch-{release}.0"]
            for name in VERDICTS:
                with self.subTest(name, release=release):
                    self.check_report(name, release, *python)
            for name in (name for name, releases in WHOLE_RUNS.items() if release in releases):
                with self.subTest(name, release=release):
                    self.stridefuzz("repro", SHIPPED / "reports" / name, *python, code=1)


class ReleasesTest(CommandCase):
    def test_bisect_finds_where_a_bug_went(self):
        (case,) = (SHIPPED / "regressions/eager").glob("eager-view_as_complex-size-one.case")
        stdout, _ = self.stridefuzz("bisect", case, "--releases", "2.8..2.14")
        self.assertRegex(stdout, r"2\.8\.0 +has it(.*\n)+it went between ")

    def test_a_release_is_a_baseline_through_its_own_plug_in(self):
        case = SHIPPED / "regressions/eager/eager-view_as_complex-size-one.case"
        self.stridefuzz("replay", case, "--against", "2.8")
        (target,) = self.summary()["targets"]
        self.assertEqual((target["host"], target["against"]), ("libtorch", "eager on PyTorch 2.8.0"))
        self.assertEqual([finding["status"] for finding in self.summary()["findings"]], ["fixed"])

    def test_the_oldest_release_gets_a_finding_on_inductor(self):
        self.stridefuzz("bisect", self.case("flip", FLIP), "--releases", "2.1")
        case = self.case("empty", "s = storage(float32, 0); x = input(s, [0], [1]); unfold(x, 0, 0, 1)", "inductor")
        self.stridefuzz("replay", case, "--python", CACHE / "torch-2.1.0", "--known", "none", code=1)
        self.assertEqual((len(self.findings("new")), self.summary()["troubles"]), (1, []))

    def test_targets_says_which_run_and_why_the_others_do_not(self):
        self.stridefuzz("bisect", self.case("flip", FLIP), "--releases", "2.1")
        too_new = {"dtensor", "export", "aoti", "subclass", "symbolic"}
        for options, expected in [((), set()), (("--python", CACHE / "torch-2.1.0"), too_new)]:
            with self.subTest(options):
                stdout, _ = self.stridefuzz("targets", *options)
                reasons = dict(re.findall(r"(?m)^(\S+) .*\n +cannot run here: (.*)", stdout))
                self.assertEqual({name for name, why in reasons.items() if "pip install" not in why}, expected)

    def test_xla_has_as_strided_beyond_its_input_wrong_before_2_2(self):
        case = self.case(
            "beyond", "s = storage(float32, 4); x = input(s, [2], [1], 2); as_strided(x, [4], [1], 0)", "xla"
        )
        self.stridefuzz("replay", case, "--python", xla_python("2.1.0"), "--known", "none", code=1)
        self.stridefuzz("replay", case, "--python", xla_python("2.9.0"), "--known", "none")

    def test_a_short_campaign_on_xla_finds_something(self):
        options = ["--python", xla_python("2.9.0"), "--known", "none", "--seed", 1, "--runs", 400, "--fail-fast"]
        self.stridefuzz("fuzz", "--ops", "ruled", "--target", "xla", *options, code=1)

    def test_every_accepted_finding_on_xla_still_shows(self):
        self.stridefuzz("replay", "--target", "xla", "--python", xla_python("2.9.0"))
        self.assertEqual({finding["status"] for finding in self.summary()["findings"]}, {"known"})

    def test_xla_loses_the_gaps_of_a_written_view(self):
        self.stridefuzz(
            "replay", self.case("gaps", GAPS, "xla"), "--python", xla_python("2.9.0"), "--known", "none", code=1
        )

    def test_every_accepted_finding_still_shows_and_its_scripts_fail(self):
        stdout, _ = self.stridefuzz("replay", "--target", "all")
        # One case of a finding may need another CPU or compiler than the others.
        unshown = re.findall(r"([^/\n]+): agrees, but could not have shown", stdout)
        self.assertLess(len(unshown), 10)
        self.assertEqual(self.findings("fixed"), [])
        # As in the worker, so that the scripts get Inductor's vector kernels.
        compiler = next(Path(sys.executable).parent.glob("*-linux-gnu-g++"))
        self.enterContext(config.patch({"cpp.cxx": (str(compiler),)}))
        # A graph from Inductor's cache hides a bug in tracing it again.
        cache = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache))
        for finding in self.findings("known"):
            for signature in finding["signatures"]:
                with self.subTest(signature["signature"], target=finding["target"]):
                    case = self.out / signature["case"]
                    # No script can show a bug with this label.
                    if case.name not in unshown and "script: none" not in case.read_text():
                        self.assertTrue(fails(self.out / signature["python"]))

"""`check` and `--device` on a toy accelerator. Each test has a process of its own, since it can then fork no more."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from command_case import CommandCase, slow

TESTS = Path(__file__).parent
SCRIPT = """import torch, accelerator_kernels as kernels
from stridefuzz import Divergence, check

def divergence(*args, **kwargs):
    try:
        check(*args, **kwargs)
    except Divergence as error:
        return error
    raise AssertionError("it passes")

x = torch.arange(1.0, 7.0).view(2, 3)
"""


class AcceleratorTest(CommandCase):
    def setUp(self):
        super().setUp()
        self.environment["PYTHONPATH"] = os.pathsep.join(map(str, [TESTS, TESTS.parent / "python"]))

    def holds(self, body):
        script = self.write("script.py", SCRIPT + textwrap.dedent(body))
        done = subprocess.run([sys.executable, script], env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_right_kernel_passes_though_it_runs_later(self):
        self.holds("""
            (eager,) = check(kernels.right, (x.to("toy"),), targets="eager", runs=30)["targets"]
            assert eager["calls"] == 30 and eager["reached"]["gapped"], eager
        """)

    def test_a_campaign_finds_a_kernel_that_ignores_strides_and_its_case_needs_the_device(self):
        self.loads = ["--load", TESTS / "accelerator_kernels.py"]
        campaign = ("fuzz", "--ops", "on_toy::double", "--runs", 60, "--seed", 1, "--fail-fast", "--known", "none")
        self.stridefuzz(*campaign, "--device", "toy", code=1)
        (finding,) = self.findings("new")
        self.assertEqual(finding["kind"], "values")
        self.assertIn("device: toy\n", (self.out / finding["case"]).read_text())
        self.assertIn('torch.set_default_device("toy")', (self.out / finding["python"]).read_text())

    def test_a_device_that_is_not_there_is_no_pass(self):
        self.assertIn("CUDA", self.stridefuzz("fuzz", "--device", "cuda", "--ops", "t", "--runs", 1, code=3)[1])
        self.assertIn("such as cuda", self.stridefuzz("fuzz", "--device", 'a"b', code=2)[1])

    @slow
    def test_wrong_kernels_fail(self):
        self.holds("""
            for kernel, kind in [
                (kernels.assumes_contiguous, "values"),
                (kernels.leaves_a_tail, "values"),
                (kernels.writes_past_its_operand, "out-of-bounds"),
                (kernels.faults_on_gaps, "crash"),
            ]:
                error = divergence(kernel, (x.to("toy"),), targets="eager", runs=40)
                assert error.finding["kind"] == kind, error
        """)

    @slow
    def test_gradients_are_judged_on_the_device_and_on_the_cpu_beside_it(self):
        self.holds("""
            x.to("toy").requires_grad_().sum().backward()
            for sample in (x.to("toy"), x):
                error = divergence(kernels.Scale.apply, (sample,), targets="autograd")
                assert error.finding["kind"] == "values", error
        """)

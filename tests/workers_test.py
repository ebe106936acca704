"""The processes that run programs are watched, whatever the op does in them."""

import signal

from command_case import CommandCase

TRANSPOSED = "s = storage(float32, 6); x = input(s, [2, 3], [1, 2]); "

OP = """import os, time, torch

library = torch.library.Library("my", "DEF")
kept = []

def kernel(x):
    {body}
    return x.clone(memory_format=torch.contiguous_format)

library.define("op(Tensor x) -> Tensor")
library.impl("op", kernel, "CPU")
"""

# As a GPU does, it refuses work in a fork of the process that has initialised it.
DEVICE = """
initialised_by = os.getpid()
torch.xpu.is_initialized = lambda: True
"""


class WorkersTest(CommandCase):
    def load_op(self, body, more=""):
        self.loads = ["--load", self.write("ops.py", OP.format(body=body) + more)]

    def test_a_hanging_op_in_python_is_a_finding(self):
        self.load_op("x.is_contiguous() or time.sleep(1000)")
        self.stridefuzz("fuzz", "--ops", "my::op", "--runs", 64, "--seed", 1, "--timeout", 0.5, "--fail-fast", code=1)
        self.assertEqual([finding["kind"] for finding in self.findings("new")], ["hang"])

    def test_an_op_in_python_that_grows_past_the_limit_is_a_finding(self):
        self.load_op("x.is_contiguous() or (kept.append(b'x' * (1200 << 20)), time.sleep(1000))")
        self.stridefuzz("fuzz", "--ops", "my::op", "--runs", 4, "--seed", 1, "--fail-fast", code=1)
        (finding,) = self.findings("new")
        self.assertIn("memory", finding["observed"])

    def test_ctrl_c_does_not_wait_for_a_call(self):
        self.load_op("open('called', 'w').close(); time.sleep(10000)")
        process = self.start("minimize", self.case("sleeps", TRANSPOSED + "my::op(x)"), "--timeout", 1000)
        self.wait_until((self.folder / "called").exists)
        process.send_signal(signal.SIGINT)
        self.wait_until(lambda: process.poll() is not None)
        self.assertEqual(process.returncode, 3)

    def test_no_program_runs_in_a_fork_of_a_process_that_has_a_device(self):
        self.load_op("assert os.getpid() == initialised_by", DEVICE)
        self.assertIn("agrees", self.stridefuzz("replay", self.case("device", TRANSPOSED + "my::op(x)"))[0])

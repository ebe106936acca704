"""A run passes only if its work was done, and its verdict agrees with its exit code."""

import signal

from command_case import SLICE_CASE, CommandCase

TRANSPOSED = "s = storage(float32, 6); x = input(s, [2, 3], [1, 2]); "
OPS = """import os, signal, torch
library = torch.library.Library("my", "DEF")
calls = 0

def racy(x):
    global calls
    result = x.clone(memory_format=torch.contiguous_format)
    calls += not x.is_contiguous()
    if not x.is_contiguous() and calls % 25 == 0:
        {}
    return result

for name, kernel in dict(racy=racy, segfaults=lambda x: os.kill(os.getpid(), signal.SIGSEGV)).items():
    library.define(name + "(Tensor x) -> Tensor")
    library.impl(name, kernel, "CPU")
"""
DYING_KERNEL = """import os, signal, torch
library = torch.library.Library("aten", "IMPL")
library.impl("erfinv", lambda x: os.kill(os.getpid(), signal.SIGSEGV), "CPU")
"""
REFUSING = """import torch
from torch._decomp import decomposition_table

def refuse(*args, **kwargs):
    raise NotImplementedError

REFUSED = ["flip", "roll", "repeat", "clone", "neg", "tril", "triu"]
for name in REFUSED:
    decomposition_table[getattr(torch.ops.aten, name).default] = refuse
"""


class PassingTest(CommandCase):
    def test_wrong_values_or_a_crash_on_some_runs_are_a_finding_with_a_rate(self):
        for kind, misdeed in [("values", "result.view(-1)[0] = 777"), ("crash", "os.abort()")]:
            with self.subTest(kind):
                self.loads = ["--load", self.write("ops.py", OPS.format(misdeed))]
                case = self.case("racy", "rate: 1 of 10 runs; " + TRANSPOSED + "y = clone(x); my::racy(y)")
                self.stridefuzz("replay", case, "--corpus", kind, code=1)
                (finding,) = self.findings("new")
                self.assertEqual((finding["kind"], finding["calls"]), (kind, 1))
                self.assertRegex(finding["rate"], r"^\d+ of \d\d+ runs$")
                self.assertNotEqual(self.run_script(self.out / finding["python"]), 0)
                self.stridefuzz("accept", finding["id"], "--reason", "It is planted.", "--corpus", kind)
                self.stridefuzz("replay", self.folder / kind / "regressions", "--corpus", kind)
                self.assertEqual([known["id"] for known in self.findings("known")], [finding["id"]])

    def test_a_crash_in_loaded_code_is_no_invalid_call(self):
        self.loads = ["--load", self.write("ops.py", OPS.format("pass")), "--load", self.write("aten.py", DYING_KERNEL)]
        cases = [self.case(op[:2], f"{TRANSPOSED}{op}(x)") for op in ("my::segfaults", "erfinv")]
        self.stridefuzz("replay", *cases, code=1)
        self.assertEqual(
            {(f["op"], f["kind"]) for f in self.findings("new")}, {("my::segfaults", "crash"), ("erfinv", "crash")}
        )

    def test_a_target_that_refuses_nearly_everything_passes_only_with_its_ops_declared(self):
        campaign = ("fuzz", "--target", "decomp", "--runs", 150, "--seed", 1, "--ops")
        self.loads = ["--load", self.write("refusing.py", REFUSING)]
        ops = "flip,roll,repeat,clone,neg,tril,triu,t"
        self.write("refusing.py", REFUSING + "STRIDEFUZZ_UNSUPPORTED = dict.fromkeys(REFUSED, 'not yet')\n")
        self.stridefuzz(*campaign, ops)
        self.write("refusing.py", REFUSING + "for op in list(decomposition_table): decomposition_table[op] = refuse\n")
        self.assertRegex(self.stridefuzz(*campaign, "ruled", code=3)[0], r"refused \d+ calls as unsupported")

    def test_a_run_that_compares_no_call_does_not_pass(self):
        for args in [
            ("fuzz", "--ops", "ruled", "--runs", 0, "--corpus", "empty"),
            ("replay",),
            ("replay", self.case("declarations", TRANSPOSED)),
            ("sweep", "--ops", "t", "--shard", "2/2"),
        ]:
            with self.subTest(args):
                stdout, _ = self.stridefuzz(*args, "--known", "none", code=3)
                self.assertRegex(stdout, "verdict: INCOMPLETE.* Compared: 0 calls")

    def test_a_sweep_a_replay_or_a_nightly_that_a_signal_cuts_short_does_not_pass(self):
        for args in [("sweep", "--scope", "full"), ("replay", "--target", "all"), ("nightly",)]:
            with self.subTest(args):
                run = self.start(*args)
                run.stdout.readline()
                run.send_signal(signal.SIGTERM)
                self.assertRegex(self.finish(run, 3)[0], "(?s)a signal cut the .* short.*verdict: INCOMPLETE")

    def test_a_case_whose_last_call_is_skipped_does_not_agree(self):
        huge = "repeat(x, [2**14, 2**14])"
        last = self.case("last", f"{TRANSPOSED}t(x); {huge}")
        for command in ("replay", "minimize", "explain"):
            self.assertIn("its last call could not be compared", "".join(self.stridefuzz(command, last, code=3)))
        stdout, _ = self.stridefuzz("replay", self.case("first", f"{TRANSPOSED}{huge}; t(x)"))
        self.assertRegex(stdout, "(?s)earlier calls are skipped.*verdict: PASS.* 1 call of 1 op; skipped: 1")

    def test_no_case_in_a_folder_is_passed_over(self):
        for name in ("cases/A.CASE", "cases/b.case.txt", "elsewhere/c.Case"):
            self.write(name, SLICE_CASE)
        (self.folder / "cases/linked").symlink_to(self.folder / "elsewhere")
        (self.folder / "cases/loop").symlink_to(self.folder / "cases")
        self.assertEqual(self.stridefuzz("replay", "cases")[0].count(": known "), 3)

    def test_minimize_does_not_say_pass_of_a_known_divergence(self):
        _, stderr = self.stridefuzz("minimize", self.write("slice.case", SLICE_CASE), code=1)
        self.assertRegex(stderr, r"verdict: DIVERGES, as eager-slice\S+ \(known\)\. Compared: 3 calls[^\n]*\n$")

    def test_repro_does_not_say_that_all_agrees_after_it_has_shown_a_difference(self):
        backend = "lambda graph, inputs: lambda x: [graph(x)[0].contiguous()]"
        report = self.write("report.py", f"torch.compile(lambda x: x.abs(), backend={backend})(torch.ones(2, 3).t())\n")
        stdout, _ = self.stridefuzz("repro", report)
        self.assertRegex(stdout, "(?s)differs: .* has strides=.*verdict: does not reproduce: .*differs only as listed")

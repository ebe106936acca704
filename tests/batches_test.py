"""Programs that share a graph and a build get the verdicts that they would get alone."""

import sys

from command_case import SHIPPED, CommandCase, slow

CAMPAIGN = ("fuzz", "--target", "inductor", "--ops", "neg,flip", "--runs", 48, "--seed", 1, "--jobs", 1)

NEG_THAT_DOES_NOTHING = """
import torch
from torch._inductor import lowering

lowering.lowerings[torch.ops.aten.neg.default] = lowering.lowerings[torch.ops.aten.clone.default]
"""

FLIP_THAT_ABORTS = """
import os
import torch
from torch._inductor import lowering

flip = lowering.lowerings[torch.ops.prims.rev.default]
lowering.lowerings[torch.ops.prims.rev.default] = lambda x, dims: os.abort() if len(dims) > 1 else flip(x, dims)
"""

OP_THAT_TRUSTS_ITS_OPERAND = """
import os
import torch


@torch.library.custom_op("own::three", mutates_args=())
def three(x: torch.Tensor) -> torch.Tensor:
    return x.clone() if x.tolist() == [3, 3] else os.abort()


three.register_fake(torch.empty_like)
"""

# Each graph has a file name of its own, and raises in that file.
ROLL_THAT_RAISES = """
import operator
import torch


@torch._dynamo.register_backend
def divides(graph, _inputs):
    for node in graph.graph.nodes:
        if "roll" in str(node.target):
            with graph.graph.inserting_before(node):
                graph.graph.call_function(operator.truediv, (1, 0))
    graph.recompile()
    return graph.forward
"""

ROLL_THAT_SPOILS_ITS_GRAPH = """
import torch

STRIDEFUZZ_TARGET = {"traits": ["compiles", "shares graphs"]}


def spoils(graph, _inputs):
    if "roll" not in graph.code:
        return graph.forward
    return lambda *inputs: [result + 1 for result in graph.forward(*inputs)]


def prepare(f):
    return torch.compile(f, backend=spoils)
"""


class BatchesTest(CommandCase):
    def test_sound_programs_agree_in_a_batch(self):
        self.stridefuzz(*CAMPAIGN, "--against", sys.executable)
        (target,) = self.summary()["targets"]
        self.assertGreater(target["calls"], 48)
        self.assertEqual(self.findings("flaky"), [])
        self.assertNotIn("in a batch", " ".join(finding["observed"] for finding in self.summary()["findings"]))

    def test_no_op_gets_the_output_of_a_kernel_that_has_not_run(self):
        source = self.write("ops.py", OP_THAT_TRUSTS_ITS_OPERAND)
        calls = "s = storage(float32, 2, values=[-3, -3]); x = input(s, [2], [1]); y = neg(x); z = own::three(y)"
        other = "s2 = storage(float32, 5); x2 = input(s2, [5], [1]); y2 = flip(x2, [0])"
        self.stridefuzz(
            "replay", self.case("two", f"batch: 4; {calls}; {other}; return z, y2", "inductor"), "--load", source
        )

    def test_programs_share_a_graph_only_with_those_of_their_spelling(self):
        sys.path.insert(0, str(SHIPPED.parent / "python"))
        from stridefuzz.worker.batches import Job, plan

        spec = {"source": "", "settings": "", "leaves": [], "batched": True, "calls": 1}
        jobs = [Job({**spec, "spelling": own}, i, None) for i, own in enumerate(["", "public", "", "public", ""])]
        self.assertEqual([[job.number for job in group.jobs] for group in plan({}, jobs)], [[0, 2, 4], [1, 3]])

    @slow
    def test_a_wrong_kernel_shows_in_a_batch(self):
        self.loads = ["--load", self.write("fault.py", NEG_THAT_DOES_NOTHING)]
        self.stridefuzz(*CAMPAIGN, "--fail-fast", code=1)
        errors = {(f["op"], f["kind"], f["layer"]) for f in self.findings("new") if f["level"] == "error"}
        self.assertIn(("neg", "values", "inductor"), errors)

    @slow
    def test_a_crash_in_a_shared_graph_is_laid_on_its_own_program(self):
        self.loads = ["--load", self.write("fault.py", FLIP_THAT_ABORTS)]
        self.stridefuzz(*CAMPAIGN, "--fail-fast", code=1)
        errors = {(f["op"], f["kind"], f["calls"]) for f in self.findings("new") if f["level"] == "error"}
        self.assertEqual((errors, self.findings("flaky")), ({("flip", "crash", 1)}, []))

    def test_a_refusal_in_generated_code_is_minimized(self):
        self.loads = ["--load", self.write("fault.py", ROLL_THAT_RAISES)]
        calls = "s = storage(float32, 6); x = input(s, [2, 3], [3, 1]); y = neg(x); z = t(y); roll(z, [1], [0])"
        self.stridefuzz("minimize", self.case("long", calls, "compile:divides"), code=1)
        self.assertEqual([(f["op"], f["kind"], f["calls"]) for f in self.findings("new")], [("roll", "refuses", 1)])

    def test_a_bug_that_spoils_other_programs_of_its_graph_is_minimized(self):
        self.loads = ["--load", self.write("spoils.py", ROLL_THAT_SPOILS_ITS_GRAPH)]
        calls = "s = storage(float32, 6); x = input(s, [2, 3], [3, 1]); y = neg(x); z = roll(y, [1], [0]); w = neg(z)"
        self.stridefuzz("minimize", self.case("long", f"{calls}; flip(w, [0])", "spoils"), code=1)
        self.assertEqual([(f["op"], f["kind"], f["calls"]) for f in self.findings("new")], [("roll", "values", 1)])

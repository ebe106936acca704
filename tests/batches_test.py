"""Programs that share a graph and a build get the verdicts that they would get alone."""

import sys

from command_case import CommandCase

CAMPAIGN = ("fuzz", "--target", "inductor", "--ops", "neg,flip", "--runs", 48, "--seed", 1, "--jobs", 1)

NEG_THAT_DOES_NOTHING = """
import torch
from torch._inductor import lowering

lowering.lowerings[torch.ops.aten.neg.default] = lowering.lowerings[torch.ops.aten.clone.default]
"""


class BatchesTest(CommandCase):
    def test_sound_programs_agree_in_a_batch(self):
        self.stridefuzz(*CAMPAIGN, "--against", sys.executable)
        (target,) = self.summary()["targets"]
        self.assertGreater(target["calls"], 48)
        self.assertEqual(self.findings("flaky"), [])
        self.assertNotIn("in a batch", " ".join(finding["observed"] for finding in self.summary()["findings"]))

    def test_a_wrong_kernel_shows_in_a_batch(self):
        self.loads = ["--load", self.write("fault.py", NEG_THAT_DOES_NOTHING)]
        self.stridefuzz(*CAMPAIGN, "--fail-fast", code=1)
        errors = {(f["op"], f["kind"], f["layer"]) for f in self.findings("new") if f["level"] == "error"}
        self.assertIn(("neg", "values", "inductor"), errors)

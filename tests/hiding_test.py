"""A known finding of a layer hides no bug in a target that is built on it."""

from command_case import GAPS, CommandCase

VECTOR = "s = storage(float32, 4); x = input(s, [4], [1]); "

BACK_END = """
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

def compiler(graph, example_inputs):
    def run(*inputs):
        results = graph.forward(*inputs)
        if len(inputs[0]) == 40:  # the warm-up
            return results
        {misdeed}
    return make_boxed_func(run)

torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="faulty")
"""


class HidingTest(CommandCase):
    def replay_on_back_end(self, misdeed, body, code):
        self.loads = ["--load", self.write("faulty.py", BACK_END.format(misdeed=misdeed))]
        self.stridefuzz("replay", self.case("case", body, "compile:faulty"), code=code)
        return [(finding["status"], finding["kind"]) for finding in self.summary()["findings"]]

    def test_a_lower_layers_finding_is_known_where_that_layer_shows_it(self):
        self.assertEqual(self.replay_on_back_end("return results", GAPS, 0), [("known", "values")])

    def test_a_lower_layers_finding_hides_nothing_that_the_layer_gets_right(self):
        # The known signature of wiped gaps fits these calls, but the gap holds 0 already.
        body = GAPS.replace("storage(float32, 3)", "storage(float32, 3, values=[1, 0, 3])")
        self.assertEqual(self.replay_on_back_end("return results", body, 0), [])
        self.assertEqual(self.replay_on_back_end("return [r + 1 for r in results]", body, 1), [("new", "values")])

    def test_a_back_end_is_not_blamed_for_what_aot_autograd_does_before_calling_it(self):
        body = (
            VECTOR + "t = storage(float32, 2); y = input(t, [2], [1]); set_.source_Tensor(x, y); z = neg(x); return z"
        )
        statuses = self.replay_on_back_end("return results", body, 0)
        self.assertNotIn("new", [status for status, _ in statuses])

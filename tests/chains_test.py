"""Calls with and without a rule follow each other, on every kind of target, and share one corpus."""

import subprocess

from command_case import BIN, CommandCase

CHAIN = """stridefuzz 1
s = storage(float32, 12); x = input(s, sizes=[3, 4], strides=[1, 3])
a = tanh(x)
b = transpose(a, 0, 1)
mul_(b, 3)
values, indices, *_ = sort.stable(a, stable=True, dim=0)
c = sum.dim_IntList(values, [1])
column = select(x, 1, 2)
copy_(column, c)
d = gelu(x)
e = flip(d, [0])
return [e, indices]
"""

# Right for each op alone: it loses a write only if that goes through a view of what tanh gave.
BACKEND = """
import torch

@torch._dynamo.register_backend
def forgets_write(graph, inputs):
    for node in list(graph.graph.nodes):
        if "mul_" in str(node.target) and "tanh" in str(getattr(node.args[0].args[0], "target", "")):
            node.replace_all_uses_with(node.args[0])
            graph.graph.erase_node(node)
    graph.recompile()
    return graph.forward
"""


class ChainsTest(CommandCase):
    def test_every_call_of_a_chain_is_compared(self):
        case = self.write("chain.case", CHAIN)
        self.stridefuzz("replay", case, "--target", "eager,fake,functionalize,aot-eager,vmap")
        for target in self.summary()["targets"]:
            with self.subTest(target["name"]):
                self.assertEqual((target["calls"], target["skipped"]), (9, 0))

    def test_a_shape_that_depends_on_fresh_memory_is_not_compared(self):
        fresh = "s = storage(float32, 4); x = input(s, [4], [1]); y = empty_like(x); "
        self.stridefuzz("replay", self.case("fresh", fresh + "argwhere(y)", "functionalize"), code=3)
        self.assertIn("values that nobody wrote", " ".join(self.summary()["targets"][0]["skips"]))
        self.stridefuzz("replay", self.case("written", fresh + "copy_(y, x); argwhere(y)", "functionalize"))

    def test_gradients_are_judged_after_a_call_without_a_rule(self):
        case = self.write("chain.case", CHAIN[: CHAIN.index("mul_")] + "c = gelu(b)\n")
        self.stridefuzz("replay", case, "--target", "autograd")
        self.assertEqual(self.summary()["targets"][0]["calls"], 3)

    def test_a_bug_between_calls_is_found_and_keeps_just_those(self):
        load = ["--load", self.write("backend.py", BACKEND), "--target", "compile:forgets_write"]
        self.stridefuzz("replay", self.write("chain.case", CHAIN), *load, code=1)
        (finding,) = self.findings("new")
        self.assertEqual((finding["kind"], finding["calls"]), ("values", 3))
        self.assertIn("tanh", finding["ops"])
        self.assertEqual(self.run_script(self.out / finding["python"]), 1)

    def test_later_calls_see_what_an_op_may_write_without_saying_so(self):
        stats = "a = storage(float32, 2); m = input(a, [2], [1]); b = storage(float32, 2, values=[1, 2]); "
        norm = "v = input(b, [2], [1]); batch_norm(x, None, None, m, v, True, 0.1, 1e-05, False); neg(m)"
        body = "s = storage(float32, 4); x = input(s, [2, 2], [2, 1]); " + stats + norm
        self.assertIn("agrees", self.stridefuzz("replay", self.case("stats", body), "--known", "none")[0])

    def test_the_corpus_keeps_calls_without_a_rule(self):
        self.stridefuzz("fuzz", "--ops", "gelu.default,flip", "--runs", 400, "--seed", 1)
        # With flip left out, only a kept call of gelu can be replayed.
        self.stridefuzz("fuzz", "--ops", "gelu.default", "--runs", 0)
        self.assertGreater(self.summary()["targets"][0]["ops"]["gelu"]["calls"], 0)

    def test_the_fuzzer_alone_generates_them(self):
        settings = {"STRIDEFUZZ_LOAD": str(BIN / "libcustom_ops.so"), "STRIDEFUZZ_OPS": "cppops::assumes_contiguous"}
        alone = [BIN / "fuzz_programs", "-seed=1", "-runs=3000"]
        done = subprocess.run(alone, cwd=self.folder, env=self.environment | settings, capture_output=True, text=True)
        self.assertIn("assumes_contiguous diverges [values]", done.stderr)
        (artifact,) = self.folder.glob("crash-*")
        self.stridefuzz("minimize", artifact, "--load", BIN / "libcustom_ops.so", code=1)

"""A divergence is known just when the baseline shows the same, and a green run says what it covered."""

import sys

from command_case import GAPS, SHIPPED, SLICE_CASE, CommandCase, slow

sys.path.insert(0, str(SHIPPED.parent / "bench"))
from planted import REGRESSIONS, patched_python

COPYSIGN = REGRESSIONS / "tuning/fake_copysign_contiguous.py"
UNFOLD = REGRESSIONS / "tuning/functionalize_unfold_adds_100.py"
VECTOR = "s = storage(float32, 4); x = input(s, [4], [1]); "

REFUSING = """
import torch
from torch._decomp import decomposition_table

class Missing(Exception):
    pass

def refuse(*args):
    raise {error}("flip is not supported")

decomposition_table[torch.ops.aten.flip.default] = refuse
STRIDEFUZZ_UNSUPPORTED = {declared}
"""

STALE_CACHE = """
import torch._dynamo

compiled = {}

def compiler(graph, example_inputs):
    return compiled.setdefault(str([x.shape for x in example_inputs]), graph.forward)

torch._dynamo.register_backend(compiler, name="stale")
"""

CONSTANT_HASH = """
from torch.utils import _content_store

_content_store.hash_storage = lambda storage: "0"
"""


class BaselineTest(CommandCase):
    def statuses(self):
        return [(finding["status"], finding["kind"]) for finding in self.summary()["findings"]]

    def test_against_another_python_a_change_is_new_one_way_and_fixed_the_other(self):
        changed = patched_python(COPYSIGN, self.folder / "changed")
        campaign = ("fuzz", "--target", "fake", "--ops", "copysign.Tensor", "--runs", 200, "--seed", 1)
        self.stridefuzz(*campaign, "--python", changed, "--against", sys.executable, "--fail-fast", code=1)
        self.assertIn("fake on PyTorch", self.summary()["targets"][0]["against"])
        (finding,) = [finding for finding in self.findings("new") if finding["level"] == "error"]
        self.assertEqual(self.run_script(self.out / finding["python"]), 0)

        saved = self.write("saved.case", (self.out / finding["case"]).read_text())
        self.stridefuzz("replay", saved, "--against", changed, "--corpus", "other")
        self.assertEqual({status for status, _ in self.statuses()}, {"fixed"})

    def test_the_baseline_needs_no_list_of_findings_and_known_none_shows_everything(self):
        case = self.write("slice.case", SLICE_CASE)
        (self.folder / "nothing").mkdir()
        self.stridefuzz("replay", case, "--against", sys.executable, "--known", "nothing")
        self.assertEqual(self.statuses(), [("known", "shape")])
        self.stridefuzz("replay", case, "--against", sys.executable, "--known", "none", code=1)

    def test_a_regression_under_a_known_signature_is_new_in_a_gate_and_known_in_a_hunt(self):
        case = self.case("gaps", GAPS, "functionalize")
        self.stridefuzz("replay", case, "--load", UNFOLD, "--corpus", "a", code=1)
        changed = patched_python(UNFOLD, self.folder / "venv")
        self.stridefuzz("replay", case, "--python", changed, code=1)
        self.assertIn("functionalize on PyTorch", self.summary()["targets"][0]["against"])
        self.stridefuzz("replay", case, "--python", changed, "--known", SHIPPED, "--corpus", "b")
        self.assertNotIn("against", self.summary()["targets"][0])

    def test_only_a_hunt_says_what_it_cannot_tell(self):
        campaign = ("fuzz", "--ops", "t", "--runs", 5)
        self.assertIn("This was a hunt", self.stridefuzz(*campaign)[0])
        self.assertNotIn("hunt", self.stridefuzz(*campaign, "--against", sys.executable)[0])
        self.assertEqual(self.summary()["targets"][0]["host"], "libtorch")

    def test_new_strides_of_a_back_end_are_an_error_where_a_view_relies_on_the_old(self):
        self.loads = ["--load", SHIPPED.parent / "bench/regressions/held_out/custom_threshold_backward_contiguous.py"]
        body = "s = storage(float32, 4); x = input(s, [2, 2], [1, 2]); threshold_backward(x, x, 1)"
        self.stridefuzz("replay", self.case("turned", body, "compile:planted"), code=1)
        found = {(finding["kind"], finding["level"]) for finding in self.findings("new")}
        self.assertEqual(found, {("strides", "note"), ("refuses", "error")})

    def test_a_back_end_that_only_another_python_has_is_held_to_its_layer_below(self):
        python = patched_python(REGRESSIONS / "held_out/custom_mul_by_one_removed.py", self.folder / "patched")
        case = self.case("product", VECTOR + "y = mul(x, 1); return y", "compile:planted")
        self.assertIn("baseline: aot-eager", self.stridefuzz("replay", case, "--python", python, code=1)[0])
        self.assertEqual(self.statuses(), [("new", "aliasing")])

    def test_workers_put_a_set_in_one_order(self):
        spy = self.write(
            "spy.py", f"with open({str(self.folder / 'hashes')!r}, 'a') as file: print(hash('s0'), file=file)"
        )
        for _ in range(2):
            self.stridefuzz("replay", self.case("plain", VECTOR + "neg(x)"), "--load", spy)
        hashes = (self.folder / "hashes").read_text().split()
        self.assertEqual((len(hashes) > 1, len(set(hashes))), (True, 1))

    def test_a_long_refusal_ends_in_the_same_word_whatever_its_numbers(self):
        case = self.case("flip", VECTOR + "flip(x, [0])", "decomp")
        endings = set()
        for number in ("7", "1234567"):
            source = REFUSING.format(error="RuntimeError", declared="{}")
            source = source.replace("flip is not supported", f"frame {number} is " + "very " * 100)
            self.stridefuzz("replay", case, "--load", self.write("long.py", source), "--corpus", number, code=1)
            endings.add(self.findings("new")[0]["observed"].partition(" is very")[2])
        self.assertEqual(len(endings), 1)

    def test_garbage_on_both_sides_is_the_same(self):
        (case,) = SHIPPED.glob("regressions/eager/eager-native_batch_norm_backward.out-3e6612.case")
        self.stridefuzz("replay", case, "--load", self.write("empty.py", ""))
        self.assertEqual(self.statuses(), [("known", "values")])

    def test_a_finding_that_needs_another_cpu_is_not_called_fixed(self):
        for flag, statuses in [("no_such_flag", []), ("fpu", [("fixed", "values")])]:
            labels = f"finding: old; cpu: {flag}; signature: neg values in eager; releases: 2.1..; "
            self.stridefuzz("replay", self.case("old", labels + VECTOR + "neg(x)"))
            self.assertEqual(self.statuses(), statuses)

    def test_a_baseline_that_cannot_run_is_no_verdict(self):
        self.assertIn("--against nowhere", self.stridefuzz("fuzz", "--against", "nowhere", code=2)[1])
        self.assertIn("in the baseline", self.stridefuzz("fuzz", "--against", "/bin/false", code=3)[1])

    @slow
    def test_only_a_declaration_makes_a_refusal_unsupported(self):
        case = self.case("flip", VECTOR + "flip(x, [0])", "decomp")
        for error, declared, code, said in [
            ("RuntimeError", "{}", 1, "flip is not supported"),
            ("NotImplementedError", "{}", 3, "means not implemented"),
            ("RuntimeError", "{'flip': 'no kernel yet'}", 3, "declared unsupported: no kernel yet"),
            ("Missing", "{Missing: 'no kernel yet'}", 3, "declared unsupported: no kernel yet"),
            ("RuntimeError", "{'flop': 'misspelt'}", 3, "expected an op's name"),
        ]:
            with self.subTest(error=error, declared=declared):
                self.loads = ["--load", self.write("refusing.py", REFUSING.format(error=error, declared=declared))]
                self.assertIn(said, "".join(self.stridefuzz("replay", case, code=code)))

    @slow
    def test_what_shows_only_after_another_program_is_reported_and_replays(self):
        self.loads = ["--load", self.write("stale.py", STALE_CACHE)]
        batch = "batch: 3; " + VECTOR + "a = neg(x); t = storage(float32, 4); y = input(t, [4], [1]); b = flip(y, [0])"
        self.stridefuzz("replay", self.case("batch", batch + "; return a, b", "compile:stale"), code=1)
        (finding,) = self.findings("new")
        self.assertIn("only in a batch", finding["observed"])
        self.assertEqual(self.run_script(self.out / finding["python"]), 1)

    @slow
    def test_a_constant_storage_hash_is_wrong(self):
        self.loads = ["--load", self.write("constant.py", CONSTANT_HASH)]
        self.stridefuzz("replay", self.case("hash", VECTOR + "neg(x)", "storage-hash"), code=1)
        (finding,) = self.findings("new")
        self.assertIn("have the same hash", finding["observed"])
        self.assertEqual(self.run_script(self.out / finding["python"]), 1)

    def test_a_run_names_the_ops_that_it_did_not_compare(self):
        stdout, _ = self.stridefuzz("fuzz", "--ops", "ruled", "--runs", 2, "--seed", 1)
        (target,) = self.summary()["targets"]
        coverage = target["coverage"]
        compared = {op for op, counts in target["ops"].items() if counts["valid"]}
        self.assertEqual(set(coverage["not_compared"]), set(coverage["ops"]) - compared)
        self.assertIn(f"{len(compared)} of {coverage['chosen']} ops compared; not: ", stdout)

    def test_a_named_op_that_is_never_compared_is_a_trouble(self):
        _, stderr = self.stridefuzz("fuzz", "--target", "functionalize", "--ops", "t,numel", "--runs", 20, code=3)
        self.assertIn("--ops numel: never compared", stderr)
        self.stridefuzz("fuzz", "--target", "eager,autograd", "--ops", "t,numel", "--runs", 50, "--seed", 1)
        # In libtorch, flip has no meta kernel.
        self.stridefuzz("fuzz", "--target", "meta", "--ops", "t,flip", "--runs", 50, "--seed", 1, code=3)
        self.assertEqual(self.summary()["troubles"], ["--ops flip: no valid call of it was compared on meta"])

    def test_a_slow_target_keeps_its_inputs_and_runs_them_again(self):
        campaign = ("fuzz", "--target", "meta", "--ops", "t,unsqueeze", "--seed", 1)
        self.stridefuzz(*campaign, "--runs", 100)
        kept = len(list(self.corpus.glob("evolving/inputs/*")))
        self.stridefuzz(*campaign, "--runs", 0)
        self.assertGreater(kept, 10)
        self.assertEqual(self.summary()["targets"][0]["programs"], kept)

"""Every target of the pinned release, briefly."""

from command_case import BIN, GAPS, SHIPPED, CommandCase, slow

BACK_END = SHIPPED.parent / "docs/examples/my_backend.py"
VECTOR = "s = storage(float32, 4); x = input(s, [4], [1]); "
GOOD = VECTOR + "y = slice(x, 0, 1); add_(y, 1); z = flip(y, [0]); return z"

BROKEN_HASH = """
from torch.utils import _content_store

def hash_storage(storage, sound=_content_store.hash_storage):
    if storage.nbytes() < 2:
        raise RuntimeError("too small")
    return sound(storage, stable_hash=True)

_content_store.hash_storage = hash_storage
"""


class TargetsTest(CommandCase):
    def test_short_campaigns_compare_calls_and_count_what_they_skip(self):
        quick = "meta,fake,decomp,functionalize,device:cpu"
        self.stridefuzz("fuzz", "--target", quick, "--ops", "t,slice,neg", "--runs", 64, "--seed", 1)
        self.assertEqual([target["name"] for target in self.summary()["targets"]], quick.split(","))
        for target in self.summary()["targets"]:
            self.assertGreater(target["calls"], 30, target["name"])
            self.assertEqual(sum(target["skips"].values()), target["skipped"])

    def test_decompositions_see_conjugate_bits(self):
        body = "s = storage(complex64, 2); x = input(s, [2], [1], conj=True); y = slice(x); roll(y, [1], [0]); t(y)"
        self.stridefuzz("replay", self.case("bits", body, "decomp"), "--known", "none")
        self.assertEqual((self.summary()["findings"], self.summary()["targets"][0]["calls"]), ([], 3))

    def test_each_slow_target_agrees_on_a_sound_program(self):
        slow = "export,lazy,symbolic,inductor-dynamic"
        self.stridefuzz("replay", self.case("good", GOOD), "--target", slow, "--known", "none")
        self.assertEqual(
            {(t["name"], t["calls"]) for t in self.summary()["targets"]}, {(n, 3) for n in slow.split(",")}
        )

    @slow
    def test_inductor_names_the_first_layer_and_its_scripts_fail(self):
        past = self.case("past", VECTOR + "y = neg(x); as_strided(y, [5], [1])", "inductor")
        self.stridefuzz("replay", self.case("gaps", GAPS, "inductor"), past, "--known", "none", code=1)
        found = {(finding["kind"], finding["layer"], finding["calls"]) for finding in self.findings("new")}
        self.assertEqual(found, {("values", "functionalize", 2), ("out-of-bounds", "inductor", 2)})
        self.assertEqual(self.run_script(self.out / self.findings("new")[0]["python"]), 1)

    def test_one_cause_met_through_many_ops_is_one_finding(self):
        writes = ["mul_(w, 2)", "neg_(w)", "fill_(w, 7)", "threshold_(w, 1, 9)", "copy_(w, w)"]
        cases = [
            self.case(str(i), GAPS.replace("add_(w, 1)", write), "functionalize") for i, write in enumerate(writes)
        ]
        self.stridefuzz("replay", *cases, "--known", "none", code=1)
        (finding,) = self.findings("new")
        self.assertEqual(finding["hits"], len(writes))
        self.assertEqual(finding["cause"], "unfold values in functionalize")

    def test_what_follows_from_a_lost_layout_is_one_finding_of_each_kind(self):
        written = "s = storage(float32, 3); x = input(s, [2], [2]); add_(x, 1); "
        endings = ["as_strided(x, [3], [1])", "y = ravel(x); add_(y, 1)", "as_strided(x, [2], [1])"]
        cases = [self.case(str(i), written + ending, "functionalize") for i, ending in enumerate(endings)]
        self.stridefuzz("replay", *cases, "--known", "none", code=1)
        self.assertEqual(
            {finding["cause"]: finding["hits"] for finding in self.findings("new")},
            {"after:a-write values in functionalize": 2, "after:a-write refuses in functionalize": 1},
        )

    def test_no_finding_rests_on_a_bool_that_is_neither_0_nor_1(self):
        body = "s = storage(bool, 2); x = input(s, [2], [1]); y = view.dtype(x, int8); add_(y, 5)"
        self.stridefuzz("replay", self.case("bool", body, "functionalize"), "--known", "none", code=3)
        self.assertEqual(self.summary()["findings"], [])
        self.assertIn("neither 0 nor 1", " ".join(self.summary()["targets"][0]["skips"]))

    def test_no_finding_on_lazy_rests_on_whether_a_reshape_copies(self):
        body = "s = storage(float32, 4); x = input(s, [2, 2], [1, 2]); y = reshape(x, [4]); add_(y, 1)"
        self.stridefuzz("replay", self.case("reshape", body, "lazy"), "--known", "none", code=3)
        self.assertEqual(self.summary()["findings"], [])
        self.assertIn("may or may not have copied", " ".join(self.summary()["targets"][0]["skips"]))

    def test_a_write_on_lazy_to_a_promised_copy_is_compared(self):
        for copy in ("to.dtype(x, float64)", "to.dtype(x, float32, copy=True)"):
            with self.subTest(copy):
                self.stridefuzz("replay", self.case("copy", f"{VECTOR}y = {copy}; add_(y, 1); return y", "lazy"))
                (target,) = self.summary()["targets"]
                self.assertEqual((target["calls"], target["skips"]), (2, {}))

    def test_a_lazy_result_without_memory_is_seen(self):
        case = self.case("chunk", VECTOR + "y, *_ = chunk(x, 1); z = clone(y); return z", "lazy")
        self.stridefuzz("replay", case, "--known", "none", code=1)
        self.assertIn("without memory", self.findings("new")[0]["observed"])

    def test_a_write_to_interleaved_rows_is_compared(self):
        body = "s = storage(float32, 8); x = input(s, [2, 3], [3, 2]); add_(x, 1)"
        self.stridefuzz("replay", self.case("rows", body, "functionalize"), "--known", "none")
        self.assertEqual([(t["calls"], t["skipped"]) for t in self.summary()["targets"]], [(1, 0)])

    def test_a_case_whose_diverging_call_is_skipped_is_not_called_fixed(self):
        labels = "finding: windows; signature: unfold values in functionalize; "
        case = self.case("windows", labels + VECTOR + "w = unfold(x, 0, 2, 1); add_(w, 1)", "functionalize")
        self.assertIn("could not be compared", self.stridefuzz("replay", case, "--known", "none", code=3)[1])
        self.assertEqual(self.findings("fixed"), [])

    def test_no_finding_rests_on_a_write_to_overlapping_windows(self):
        scatter = "t = storage(float32, 4); y = input(t, [2, 2], [2, 1]); as_strided_scatter(y, y, [2, 2], [{}, 1])"
        for body in (VECTOR + "w = unfold(x, 0, 2, 1); add_(w, 1)", scatter.format(1)):
            self.stridefuzz("replay", self.case("windows", body, "functionalize"), "--known", "none", code=3)
            self.assertEqual(self.summary()["findings"], [])
            self.assertIn("overlaps itself", " ".join(self.summary()["targets"][0]["skips"]))
        self.stridefuzz("replay", self.case("apart", scatter.format(2), "functionalize"), "--known", "none")

    def test_what_depends_on_a_tolerated_storage_size_is_not_judged(self):
        body = "s = storage(float32, 5); x = input(s, [4], [1]); y = slice_scatter(x, x); as_strided(y, [5], [1])"
        self.stridefuzz("replay", self.case("spare", body, "decomp"), "--known", "none")
        self.assertEqual([finding["level"] for finding in self.findings("new")], ["note"])

    def test_a_result_of_another_dtype_is_not_taken_for_wrong_values(self):
        body = VECTOR + "s2 = storage(int64, 4); g = input(s2, [4], [1]); threshold_backward(g, x, 1)"
        self.stridefuzz("replay", self.case("dtype", body, "decomp"), "--known", "none", code=1)
        self.assertEqual([finding["kind"] for finding in self.findings("new")], ["shape"])

    def test_ops_that_one_function_refuses_are_one_finding(self):
        cases = [self.case(op, VECTOR + f"{op}.Scalar(x, 1, 2)", "decomp") for op in ("add_", "sub")]
        self.stridefuzz("replay", *cases, "--known", "none", code=1)
        (finding,) = self.findings("new")
        self.assertEqual(finding["hits"], 2)

    def test_what_eager_gets_wrong_is_not_blamed_on_another_target(self):
        case = self.case("step", VECTOR + "slice(x, 0, 0, 4, 2**63 - 1)", "meta")
        self.assertIn("eager diverges too", self.stridefuzz("replay", case, code=3)[1])
        self.assertEqual(self.summary()["findings"], [])

    def test_nor_is_it_when_eager_stops_at_an_earlier_error(self):
        inputs = "s = storage(float32, 1); x = input(s, [2], [0]); t = storage(float32, 2); u = input(t, [2], [1])"
        calls = f"{inputs}; set_.source_Tensor_storage_offset(x, u, 0, [2]); slice(u, 0, 0, 4, 2**63 - 1)"
        self.stridefuzz("replay", self.case("eager", calls), "--known", "none", code=1)
        self.assertNotIn("slice.Tensor", [finding["op"] for finding in self.findings("new")])
        self.assertIn("eager diverges too", self.stridefuzz("replay", self.case("meta", calls, "meta"), code=3)[1])
        self.assertEqual(self.summary()["findings"], [])

    def test_a_meta_storage_of_negative_size_is_no_crash(self):
        case = self.case("negative", "empty_strided([2], [-4611686018410610688], dtype=int16)", "meta")
        self.stridefuzz("replay", case, "--known", "none")
        self.assertEqual([finding["kind"] for finding in self.findings("new")], ["accepts"])

    def test_a_note_fails_a_run_only_when_strict(self):
        case = self.case("note", "s = storage(float32, 1); x = input(s, [2], [0]); threshold_(x, 1j, 1)", "meta")
        self.stridefuzz("replay", case, "--known", "none")
        self.assertEqual([(f["kind"], f["level"]) for f in self.findings("new")], [("accepts", "note")])
        self.stridefuzz("replay", case, "--known", "none", "--strict", code=1)

    def test_a_sweep_of_a_slow_target_counts_what_it_leaves_out(self):
        self.stridefuzz("sweep", "--target", "functionalize", "--ops", "t,permute")
        (target,) = self.summary()["targets"]
        self.assertGreater(target["calls"], 400)
        self.assertGreater(target["skips"]["in the scope, but more than this target can afford"], 0)

    def test_a_planted_fault_in_the_storage_hash_is_found(self):
        self.loads = ["--load", self.write("fault.py", BROKEN_HASH)]
        self.stridefuzz("fuzz", "--target", "storage-hash", "--runs", 16, "--seed", 1, "--fail-fast", code=1)
        (finding,) = self.findings("new")
        self.assertIn("too small", finding["observed"])
        self.assertEqual(self.run_script(self.out / finding["python"]), 1)

    def test_a_crash_in_python_is_a_finding(self):
        fault = 'import os, torch\nlibrary = torch.library.Library("aten", "IMPL")\n'
        fault += 'library.impl("flip", lambda *_: os.abort(), "CPU")\n'
        self.loads = ["--load", self.write("fault.py", fault + "torch.kept = library\n")]
        self.stridefuzz("replay", self.case("good", GOOD), code=1)
        self.assertEqual(
            [(f["op"], f["observed"]) for f in self.findings("new")], [("flip", "the process ends with SIGABRT")]
        )

    def test_the_back_end_in_the_docs_is_judged(self):
        self.assertIn(BACK_END.read_text(), (SHIPPED.parent / "docs/back-ends.md").read_text())
        self.loads = ["--load", BACK_END]
        self.stridefuzz("replay", self.case("good", GOOD, "compile:mine"))
        self.stridefuzz("replay", self.case("gaps", GAPS, "compile:mine"), "--known", "none", code=1)

    def test_a_device_that_a_library_brings_is_judged(self):
        self.loads = ["--load", BIN / "libtoy_device.so"]
        self.stridefuzz(
            "fuzz", "--target", "device:toy", "--ops", "as_strided,t,slice", "--runs", 500, "--seed", 1, code=1
        )
        self.assertEqual(
            {(f["op"], f["kind"]) for f in self.findings("new") if f["level"] == "error"},
            {("as_strided", "out-of-bounds")},
        )

    def test_a_target_that_cannot_run_says_why(self):
        self.assertIn("install that with: pip install torch-xla", self.stridefuzz("fuzz", "--target", "xla", code=3)[1])
        self.assertIn("has no such device", self.stridefuzz("fuzz", "--target", "device:toy", code=3)[1])
        self.assertIn("does not start", self.stridefuzz("fuzz", "--python", "/bin/false", code=3)[1])

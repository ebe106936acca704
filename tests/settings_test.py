"""Targets as people run them: spelling, training, calls again, vector kernels, vmap and jvp."""

from command_case import SHIPPED, CommandCase
from reproducers_test import fails

PLANTED = SHIPPED.parent / "bench/regressions/usage"
MATRIX = "s = storage(float32, 6); x = input(s, [2, 3], [3, 1]); "
TRANSPOSED = "s = storage(float32, 6); x = input(s, [2, 3], [1, 2]); "
SAVES_ITS_INPUT = "r = storage(float32, 6); w = input(r, [3, 2], [2, 1]); mm(x, w)"

SPY = """import torch._dynamo

def spy(graph, inputs):
    with open("graphs", "a") as file:
        file.write(graph.code)
    return graph

torch._dynamo.register_backend(spy, name="spy")
"""


class SettingsTest(CommandCase):
    def new_with(self, regression, target, plain, setting):
        """The program passes with the regression but without the setting, and with the setting but no regression."""
        cases = [self.case("plain", plain, target), self.case("set", f"{setting}; {plain}", target)]
        self.stridefuzz("replay", *cases, "--known", "none")
        self.assertEqual((self.summary()["findings"], self.summary()["targets"][0]["skipped"]), ([], 0))
        stdout, _ = self.stridefuzz("replay", *cases, "--load", PLANTED / f"{regression}.py", code=1)
        self.assertIn("plain.case: agrees", stdout)
        (finding,) = self.findings("new")
        script = self.out / finding["python"]
        self.assertEqual(self.run_script(script), 1)
        mended = "".join(line for line in script.read_text().splitlines(True) if "runpy" not in line)
        self.assertEqual(self.run_script(self.write("mended.py", mended)), 0)
        self.assertIn(f"\n{setting.partition(':')[0]}: ", (self.out / finding["case"]).read_text())
        return finding["signatures"][0]["signature"]

    def test_a_wrong_backward_shows_only_in_training(self):
        program = TRANSPOSED + "neg(x)"
        signature = self.new_with("aot_eager_tangent_reinterpreted", "aot-eager", program, "backward: contiguous")
        self.assertIn("for backward", signature)

    def test_a_stale_guard_and_a_stale_cache_show_only_when_called_again(self):
        for regression, target, program in [
            ("aot_eager_guard_ignores_strides", "aot-eager", MATRIX + "contiguous(x)"),
            ("fake_cache_key_omits_strides", "fake", TRANSPOSED + "neg(x)"),
        ]:
            with self.subTest(target):
                self.assertIn("for again", self.new_with(regression, target, program, "again: layouts"))

    def test_an_earlier_call_that_cannot_be_made_is_not_blamed_on_the_target(self):
        body = f"again: layouts; s = storage(float32, 1); x = input(s, sizes=[{2**63 - 1}], strides=[0]); y = slice(x)"
        self.assertIn("agrees", self.stridefuzz("replay", self.case("huge", body, "fake"))[0])

    def test_an_option_that_the_release_does_not_take_is_no_finding(self):
        case = self.case("unknown", f"options: no_such_option=1; {MATRIX}neg(x)", "inductor")
        self.stridefuzz("replay", case, code=3)
        self.assertEqual((self.summary()["findings"], self.summary()["targets"][0]["skipped"]), ([], 1))

    def test_a_batching_rule_and_a_tangents_layout(self):
        for regression, target, program, setting in [
            ("vmap_flip_assumes_batch_first", "vmap", MATRIX + "flip(x, [0])", "in_dims: last"),
            ("jvp_tangent_takes_primals_strides", "jvp", MATRIX + "neg(x)", "tangents: transposed"),
        ]:
            with self.subTest(target):
                self.assertIn(f"in {target}", self.new_with(regression, target, program, setting))

    def test_vmap_agrees_in_every_arrangement_of_the_batch(self):
        program = TRANSPOSED + "o = storage(float32, 3); y = input(o, [3], [1]); z = sub(x, y); "
        arrangements = ["second", "last", "mixed", "interleaved", "expanded", "first-unbatched", "unbatched"]
        settings = [f"in_dims: {each}" for each in arrangements] + ["examples: 0", "examples: 5", "out_dim: last"]
        ends = ["t(z)", "cumsum(z, 1)"]
        cases = [
            self.case(f"{i}{end[0]}", f"{s}; {program}{end}", "vmap") for i, s in enumerate(settings) for end in ends
        ]
        written = self.case("written", f"in_dims: interleaved; {program}add_(x, z)", "vmap")
        self.stridefuzz("replay", *cases, written, "--known", "none")
        self.assertEqual((self.summary()["findings"], self.summary()["targets"][0]["calls"]), ([], 42))

    def test_a_campaign_draws_the_settings_and_its_scripts_fail(self):
        self.loads = ["--load", PLANTED / "vmap_expanded_batch_read_once.py"]
        for ops in ("add", "cumsum.default"):
            campaign = ("fuzz", "--target", "vmap", "--ops", ops, "--corpus", ops, "--fail-fast")
            self.stridefuzz(*campaign, "--runs", 300, "--seed", 1, code=1)
            (finding, *_) = self.findings("new")
            self.assertIn("in_dims: expanded", (self.out / finding["case"]).read_text())
            self.assertTrue(fails(self.out / finding["python"]))

    def test_the_public_spelling_reaches_the_compiler_and_a_graph_break_is_not_counted(self):
        self.loads = ["--load", self.write("spy.py", SPY)]
        body = "spelling: public; " + MATRIX + "y = slice(x, 1, 1); z = mul(y, 2); add_(z, y); flip(z, [0])"
        self.stridefuzz("replay", self.case("public", body, "compile:spy"), "--known", "none")
        self.assertRegex((self.folder / "graphs").read_text(), r"(?s)slice\(1, None.* \* 2.* \+= .*torch\.flip")
        broken = self.case("broken", "spelling: public; " + MATRIX + "y = neg(x); resize_(y, [7])", "compile:spy")
        self.assertIn("the graph breaks", self.stridefuzz("replay", broken, "--known", "none", code=3)[1])

    def test_inductor_runs_vector_kernels_and_takes_options(self):
        program = "s = storage(float32, 19); x = input(s, [19], [1]); neg(x)"
        scalar = self.case("scalar", f"mode: max-autotune; options: cpp.simdlen=1; {program}", "inductor")
        self.loads = ["--load", PLANTED / "inductor_vector_tail_short.py"]
        stdout, _ = self.stridefuzz("replay", scalar, self.case("vector", program, "inductor"), code=1)
        self.assertIn("scalar.case: agrees", stdout)
        self.assertRegex(self.summary()["targets"][0]["instruction_set"], "avx|asimd|neon|sve")
        self.assertTrue(self.findings("new")[0]["public"])

    def test_bugs_of_pytorch_that_need_a_step_beside_the_call(self):
        for target, setting, program in [
            ("inductor", "backward: contiguous; between: write-first", MATRIX + SAVES_ITS_INPUT),
            ("export", "example: contiguous", TRANSPOSED + "y = contiguous(x); view(y, [-1])"),
        ]:
            with self.subTest(setting):
                cases = [self.case("plain", program, target), self.case("set", f"{setting}; {program}", target)]
                self.assertIn("plain.case: agrees", self.stridefuzz("replay", *cases, "--known", "none", code=1)[0])
                self.assertEqual(self.run_script(self.out / self.findings("new")[0]["python"]), 1)

    def test_a_sound_program_agrees_under_every_setting(self):
        for target, settings in {
            "aot-eager": ["inputs: parameters", "inputs: buffers", "inputs: views-of-storage"],
            "export": ["inputs: constants", "saved: yes", "sizes: dynamic"],
            "vmap": ["composed: grad", "composed: jvp"],
        }.items():
            program = TRANSPOSED + ("y = input(s, [3], [1], 2); sub(x, y)" if target == "aot-eager" else "neg(x)")
            cases = [self.case(str(i), f"{each}; {program}", target) for i, each in enumerate(settings)]
            self.stridefuzz("replay", *cases, "--known", "none")
            self.assertEqual((self.summary()["findings"], self.summary()["targets"][0]["calls"]), ([], len(cases)))

    def test_a_wrong_setting_is_named(self):
        for line, words in [("backward: yes", "expected one of none,"), ("options: a=__import__('os')", "such as")]:
            self.assertIn(words, self.stridefuzz("replay", self.case("bad", f"{line}; {MATRIX}t(x)"), code=2)[1])

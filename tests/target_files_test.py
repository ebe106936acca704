"""A target of the user's own, and the built-in ones that are made in the same way and need only PyTorch."""

from command_case import CommandCase, slow

TRANSPOSED = "s = storage(float32, 6); x = input(s, [3, 2], [1, 3]); "
SOUND = "s = storage(float32, 6); x = input(s, [3, 2], [2, 1]); y = mul(x, 2); z = t(y); return z"

# It takes a dense input's memory for its elements in row-major order.
MINE = '''"""A runtime of my own."""

import torch

STRIDEFUZZ_TARGET = {"inputs": "dense", "own_settings": {"reading": ["by_strides", "flat"]}}


def prepare(f, reading="by_strides"):
    if reading == "by_strides":
        return f
    return lambda *inputs: f(*(x.as_strided([x.numel()], [1]).view(x.shape) for x in inputs))
'''

SLOW = """import time

STRIDEFUZZ_TARGET = {{}}


def prepare(f):
    return lambda x: time.sleep({seconds}) or f(x)
"""


class TargetFilesTest(CommandCase):
    def replay(self, body, target, code):
        self.stridefuzz("replay", self.case("one", body, target), "--known", "none", code=code)
        self.assertGreater(self.summary()["targets"][0]["calls"], 0)
        return self.findings("new")

    def test_a_file_is_a_target_with_settings_of_its_own(self):
        self.loads = ["--load", self.write("my runtime.py", "\ufeff" + MINE.replace("\n", "\r\n"))]
        self.assertEqual(self.replay(TRANSPOSED + "neg(x)", "my-runtime", 0), [])
        (found,) = self.replay("my_runtime.reading: flat; " + TRANSPOSED + "neg(x)", "my-runtime", 1)
        self.assertEqual(found["kind"], "values")
        self.loads[1].unlink()
        self.assertEqual(self.run_script(self.out / found["python"]), 1)

    def test_a_campaign_takes_the_loaded_target_and_draws_its_settings(self):
        self.loads = ["--load", self.write("mine.py", MINE)]
        self.stridefuzz("fuzz", "--ops", "neg,flip", "--runs", 200, "--seed", 1, "--fail-fast", code=1)
        self.assertEqual([target["name"] for target in self.summary()["targets"]], ["mine"])
        self.assertIn("mine.reading: flat", (self.out / self.findings("new")[0]["case"]).read_text())

    def test_a_slow_target_is_waited_for_and_one_that_stalls_hangs(self):
        def replay(seconds, code):
            self.loads = ["--load", self.write("slow.py", SLOW.format(seconds=seconds))]
            self.stridefuzz("replay", self.case("one", SOUND, "slow"), "--timeout", 0.05, code=code)

        replay("1", 0)
        replay("1000 * (x.shape == (3, 2))", 1)
        self.assertEqual([finding["kind"] for finding in self.findings("new")], ["hang"])

    def test_a_bad_file_is_named_with_its_line(self):
        for text, words in [
            ('STRIDEFUZZ_TARGET = {"promises": ["valeus"]}', "mine.py:1: STRIDEFUZZ_TARGET: promises: expected one of"),
            ('\nSTRIDEFUZZ_TARGET = {"built_on": ["nothing"]}', "mine.py:2: STRIDEFUZZ_TARGET: built_on"),
            ('STRIDEFUZZ_TARGET = {"name": "eager"}', "there is a target eager already"),
            ("STRIDEFUZZ_TARGET = dict(a=1)", "all written out"),
            ("STRIDEFUZZ_TARGET = {", "mine.py:1: SyntaxError"),
        ]:
            with self.subTest(text):
                self.assertIn(words, self.stridefuzz("fuzz", "--load", self.write("mine.py", text), code=2)[1])

    def test_a_missing_package_says_what_to_install(self):
        needy = self.write(
            "needy.py", 'STRIDEFUZZ_TARGET = {"needs": {"no_such_runtime": "pip install it"}}\nprepare = id'
        )
        self.assertIn("install that with: pip install it", self.stridefuzz("fuzz", "--load", needy, code=3)[1])

    def test_a_shipped_finding_whose_format_is_not_installed_is_skipped(self):
        self.write("hidden/safetensors.py", "raise ImportError")
        self.environment["PYTHONPATH"] = str(self.folder / "hidden")
        self.assertIn("pip install", self.stridefuzz("replay", "--target", "roundtrip")[0])
        self.assertEqual((self.summary()["targets"][0]["skipped"], self.findings("fixed")), (1, []))

    def test_a_round_trip_is_held_to_what_its_format_promises(self):
        negative = "s = storage(float32, 2); x = input(s, [2], [1], neg=True); y = alias(x); return y"
        formats = ["save", "deepcopy", "pickle", "dlpack", "numpy"]
        cases = [self.case(name, f"roundtrip.format: {name}; {TRANSPOSED}t(x)", "roundtrip") for name in formats]
        self.stridefuzz("replay", *cases, self.case("kept", negative, "roundtrip"), "--known", "none")
        self.assertEqual(self.summary()["targets"][0]["calls"], 6)
        self.assertEqual(self.replay("roundtrip.format: dlpack; " + negative, "roundtrip", 1)[0]["kind"], "values")

    def test_a_write_through_a_slice_of_shards_is_lost(self):
        write = "s = storage(float32, 4); x = input(s, [4], [1]); y = slice(x, 0, 0, 4, 2); mul_(y, 3)"
        self.assertEqual(self.replay("dtensor.placement: replicate; " + write, "dtensor", 0), [])
        self.assertEqual(self.replay(write, "dtensor", 1)[0]["kind"], "values")

    def test_a_wrapper_subclass_agrees_in_eager_and_compiled(self):
        cases = [self.case(under, f"subclass.under: {under}; {SOUND}", "subclass") for under in ("eager", "aot_eager")]
        self.stridefuzz("replay", *cases, "--known", "none")
        self.assertEqual(self.summary()["targets"][0]["calls"], 4)

    def test_a_package_of_aotinductor_agrees(self):
        self.assertEqual(self.replay(SOUND, "aoti", 0), [])

    @slow
    def test_a_package_of_aotinductor_ignores_strides_unlike_its_examples(self):
        found = self.replay("example: contiguous; " + TRANSPOSED + "mul(x, 2)", "aoti", 1)
        self.assertEqual((found[0]["kind"], self.run_script(self.out / found[0]["python"])), ("values", 1))

"""A finding's way from a campaign through replay and accept to fixed."""

import subprocess

from command_case import BIN, SHIPPED, SLICE_CASE, CommandCase, slow


class FindingsTest(CommandCase):
    @slow
    def test_a_campaign_finds_the_eager_bugs_from_nothing(self):
        campaign = ("fuzz", "--known", "none", "--runs", 20000, "--seed", 1)
        self.stridefuzz(*campaign, "--ops", "ruled", "--corpus", "all", code=1)
        signatures = {finding["signatures"][0]["signature"] for finding in self.findings("new")}
        for start in ("shared-code out-of-bounds", "narrow values", "unfold_backward "):
            self.assertTrue(any(signature.startswith(start) for signature in signatures), (start, signatures))
        # So few programs draw a huge step on only some seeds, unless they all have this op.
        self.stridefuzz(*campaign, "--ops", "slice", code=1)
        (lost,) = [finding for finding in self.findings("new") if finding["cause"] == "slice shape in eager"]
        self.assertEqual((lost["kind"], lost["calls"], lost["level"]), ("shape", 1, "error"))
        self.assertTrue((self.corpus / "regressions/new" / f"{lost['id']}.case").is_file())
        self.assertEqual(self.run_script(self.out / lost["python"]), 1)

    def test_with_the_shipped_findings_a_campaign_is_quiet_and_reaches_every_class(self):
        self.stridefuzz("fuzz", "--ops", "ruled", "--runs", 15000, "--seed", 2)
        (target,) = self.summary()["targets"]
        self.assertEqual([name for name, count in target["reached"].items() if count == 0], [])
        self.assertLess(target["reached"]["invalid call"], target["calls"] / 4)
        self.assertEqual(sum(target["skips"].values()), target["skipped"])

    def test_autograd_agrees_but_for_its_known_findings(self):
        self.stridefuzz("fuzz", "--ops", "ruled", "--target", "autograd", "--runs", 3000, "--seed", 1)
        self.assertGreater(self.summary()["targets"][0]["calls"], 10000)

    def test_autograd_is_not_judged_on_a_resize_that_it_never_saw(self):
        body = "s = storage(float32, 2); x = input(s, [1], [1]); o = input(s, [2], [1]); v = alias(x); y = clone(v); "
        self.stridefuzz("replay", self.case("resized", body + "alias_copy.out(y, out=o); alias(o)", "autograd"), code=3)
        self.assertEqual(self.summary()["targets"][0]["calls"], 1)

    def test_a_finding_that_was_accepted_on_a_compiler_is_known_on_its_layer(self):
        body = "s = storage(float32, 3); x = input(s, [2], [2]); y = add_.Scalar(x, 1); transpose_(y, 0, 0)"
        self.stridefuzz("replay", self.case("above", body, "inductor"), "--known", "none", code=1)
        (finding,) = self.findings("new")
        self.assertEqual(finding["layer"], "aot-eager")
        self.stridefuzz("accept", finding["id"], "--reason", "The write is lost.")
        self.stridefuzz("replay", self.case("below", body, "aot-eager"), "--known", self.corpus)
        self.assertEqual([known["id"] for known in self.findings("known")], [finding["id"]])

    def test_a_composite_is_filed_under_the_inner_kernel_that_differs(self):
        body = "s = storage(float16, 8, values=[1, 1, 1, 1, 1, 1, 1, 1]); x = input(s, [8000, 2, 2], [0, 1, 4]); "
        body += "nanmean(x)"
        self.stridefuzz("replay", self.case("mean", body), "--known", "none", code=1)
        self.assertEqual([finding["cause"] for finding in self.findings("new")], ["nansum values in eager"])

    def test_a_planted_fault_is_found_saved_replayed_accepted_and_fixed(self):
        self.plant("select-negative-index-at-offset")
        self.stridefuzz("fuzz", "--ops", "ruled", "--runs", 100000, "--seed", 1, "--fail-fast", code=1)
        (finding,) = self.findings("new")
        self.assertEqual((finding["op"], finding["calls"]), ("select.int", 1))
        self.assertIn("offset=1)\ny = select(x, 0, -1)\n", (self.out / finding["case"]).read_text())
        self.assertEqual(self.run_script(self.out / finding["python"]), 1)

        self.stridefuzz("replay", code=1)
        self.assertEqual([new["id"] for new in self.findings("new")], [finding["id"]])

        self.stridefuzz("accept", finding["id"], "--reason", "It selects the element before.")
        self.assertEqual(list((self.corpus / "regressions/new").iterdir()), [])
        self.stridefuzz("replay")
        self.assertIn(finding["id"], [known["id"] for known in self.findings("known")])

        self.loads = []
        self.stridefuzz("replay")
        (fixed,) = [fixed for fixed in self.findings("fixed") if fixed["id"] == finding["id"]]
        self.assertEqual(self.run_script(self.out / fixed["python"]), 0)

    def test_a_finding_that_comes_back_outside_its_releases_is_new(self):
        self.stridefuzz("replay", self.write("slice.case", SLICE_CASE), "--known", "none", code=1)
        (finding,) = self.findings("new")
        self.stridefuzz("accept", finding["id"], "--reason", "It overflows.", "--releases", "2.1..2.8")
        self.stridefuzz("replay", "--known", self.corpus, code=1)
        self.stridefuzz("accept", finding["id"], "--reason", "It overflows.", "--releases", "2.1..")
        self.stridefuzz("replay", "--known", self.corpus)

    def test_accept_can_add_a_finding_to_another(self):
        for name, call in [("a", "chunk(x, 2**63 - 1)"), ("b", "slice(x, 0, 0, 2, 2**63 - 1)")]:
            self.write(f"{name}.case", f"stridefuzz 1\ns = storage(float32, 2)\nx = input(s, [2], [1])\n{call}\n")
        self.stridefuzz("replay", "a.case", "b.case", "--known", "none", code=1)
        first, second = (finding["id"] for finding in self.findings("new") if finding["hits"])
        self.stridefuzz("accept", first, "--reason", "It overflows.")
        self.stridefuzz("accept", second, "--reason", "It overflows.", "--into", first)
        self.stridefuzz("replay", "a.case", "b.case", "--known", self.corpus)
        (known,) = self.findings("known")
        ops = {signature["signature"].split()[0] for signature in known["signatures"]}
        self.assertEqual(known["id"], first)
        self.assertLessEqual({"chunk", "slice"}, ops)

    def test_a_known_finding_does_not_hide_a_fault_in_the_same_op(self):
        self.plant("slice-rank-5")
        self.stridefuzz("fuzz", "--ops", "slice", "--runs", 2000, "--seed", 1, code=1)
        (finding,) = self.findings("new")
        self.assertEqual((finding["op"], finding["kind"]), ("slice.Tensor", "shape"))
        self.assertRegex((self.out / finding["case"]).read_text(), r"input\(s, sizes=\[(\d+, ){4}")

    def test_ops_that_call_a_faulty_kernel_are_grouped_under_it(self):
        self.plant("select-negative-index-at-offset")
        self.stridefuzz("fuzz", "--ops", "select_copy,select_scatter", "--runs", 1000, "--seed", 1, code=1)
        (finding,) = self.findings("new")
        self.assertEqual(finding["op"], "select.int")
        self.assertIn("select_scatter", finding["callers"])

    def test_minimize_prints_one_call_and_exits_1_even_for_a_known_finding(self):
        stdout, _ = self.stridefuzz("minimize", self.write("slice.case", SLICE_CASE), code=1)
        self.assertIn(
            "x = input(s, sizes=[4], strides=[1])\ny = slice(x, 0, None, None, 9223372036854775807)\n", stdout
        )
        self.stridefuzz("replay", self.write("printed.case", stdout))
        self.assertEqual(len(self.findings("known")), 1)
        self.stridefuzz("minimize", SHIPPED / "seeds/write-through-gaps.case")

    def test_the_fuzzer_runs_alone_and_its_artifact_can_be_minimized(self):
        alone = [BIN / "fuzz_programs", "-seed=1", "-runs=3000"]
        self.assertEqual(subprocess.run(alone, cwd=self.folder, capture_output=True, check=False).returncode, 0)
        self.plant("flip-0-d")
        settings = self.environment | {"STRIDEFUZZ_LOAD": str(self.loads[1]), "STRIDEFUZZ_OPS": "flip"}
        self.assertNotEqual(
            subprocess.run(alone, cwd=self.folder, env=settings, capture_output=True, check=False).returncode, 0
        )
        (artifact,) = self.folder.glob("crash-*")
        stdout, _ = self.stridefuzz("minimize", artifact, code=1)
        self.assertRegex(stdout, r"x = input\(s, sizes=\[\], strides=\[\]\)\n.*flip\(x, ")

"""nightly, merge and report."""

import json
import os
import shutil
from xml.etree import ElementTree

from command_case import BIN, GAPS, SHIPPED, SLICE_CASE, CommandCase

HOSTILE = "</pre><script>alert(1)</script> & `|` ]]> \x01"


class GatheringTest(CommandCase):
    def test_a_new_finding_fails_every_night_until_it_is_accepted_or_fixed(self):
        def night(number, code):
            baseline = ["--baseline", self.folder / str(number - 1)] if number > 1 else []
            campaign = ["nightly", "--seconds", 2, "--ops", "flip", "--known", self.corpus]
            self.stridefuzz(*campaign, "--out", str(number), *baseline, code=code)
            changes = self.summary(self.folder / str(number)).get("since_baseline") or {}
            return {key: [name for name in names if "flip" in name] for key, names in changes.items()}

        (self.corpus / "regressions").mkdir(parents=True)
        for path in SHIPPED.glob("regressions/eager/eager-any-3c0e49*.case"):
            shutil.copy(path, self.corpus / "regressions")
        night(1, 0)
        self.plant("flip-0-d")
        (found,) = night(2, 1)["new"]
        self.assertEqual(night(3, 1), {"new": [], "still": [found], "fixed": []})
        self.assertEqual(len(ElementTree.parse(self.folder / "3/junit.xml").findall(".//failure")), 1)
        self.stridefuzz("accept", found, "--reason", "It is planted.")
        self.assertEqual(night(4, 0)["still"], [found])
        self.loads = []
        self.assertEqual(night(5, 0), {"new": [], "still": [], "fixed": [found]})

    def test_a_night_replays_only_the_cases_of_its_ops(self):
        self.stridefuzz("nightly", "--ops", "chunk", "--seconds", 1, "--seed", 1)
        ops = {op for op, counts in self.summary()["targets"][0]["ops"].items() if counts["calls"]}
        self.assertIn("chunk", {finding["op"] for finding in self.findings("known")})
        self.assertNotIn("kron", ops)

    def ids_in(self, *runs):
        return {finding["id"] for run in runs for finding in self.findings("new", self.folder / run)}

    def shards(self):
        for index in (1, 2, 3):
            campaign = ["fuzz", "--ops", "slice", "--known", "none", "--runs", 1500, "--seed", 1]
            self.stridefuzz(*campaign, "--shard", f"{index}/3", "--out", str(index), code=1)
        self.assertFalse(self.corpus.exists())

    def test_merge_is_the_same_in_any_order_and_counts_nothing_twice(self):
        self.shards()
        self.stridefuzz("merge", 1, 2, 3, "--out", "a", code=1)
        self.stridefuzz("merge", 3, 1, 2, 1, "--out", "b", code=1)
        a, b = (
            {path.relative_to(top): path.read_bytes() for path in top.rglob("*") if path.is_file()}
            for top in (self.folder / "a", self.folder / "b")
        )
        self.assertEqual(a, b)
        merged = self.summary(self.folder / "a")
        self.assertEqual(
            merged["targets"][0]["calls"], sum(self.summary(self.folder / i)["targets"][0]["calls"] for i in "123")
        )
        self.assertEqual(sorted(finding["id"] for finding in merged["findings"]), sorted(self.ids_in(*"123")))
        self.assertEqual(
            {path.name for i in "123" for path in (self.folder / i).glob("corpus/evolving/inputs/*")},
            {path.name for path in self.folder.glob("a/corpus/evolving/inputs/*")},
        )

    def test_merge_names_a_missing_and_a_damaged_shard_and_keeps_the_rest(self):
        self.shards()
        (self.folder / "2/summary.json").write_text('{"format": 1, "se')
        _, stderr = self.stridefuzz("merge", 1, 2, "--out", "a", code=1)
        self.assertRegex(stderr, "(?s)2 is no sound run folder.*shard 2/3 of the fuzz is missing.*shard 3/3")
        self.assertEqual(self.ids_in("a"), self.ids_in("1"))
        shutil.rmtree(self.folder / "3/findings")
        self.assertIn("is missing or empty", self.stridefuzz("report", 3, "--out", "r", code=2)[1])

    def test_merge_keeps_the_inputs_of_ops_that_it_has_not_loaded(self):
        self.stridefuzz("fuzz", "--load", BIN / "libcustom_ops.so", "--ops", "cppops::right_double", "--runs", 50)
        self.stridefuzz("merge", self.corpus, "--out", "a")
        kept = [sorted(os.listdir(self.folder / top / "corpus/evolving/inputs")) for top in (".", "a")]
        self.assertTrue(kept[0])
        self.assertEqual(*kept)

    def test_a_value_of_the_wrong_type_damages_only_its_own_run(self):
        self.stridefuzz("replay", self.write("slice.case", SLICE_CASE))
        for key in ("format", "seconds"):
            shutil.copytree(self.out, self.folder / key)
            self.write(f"{key}/summary.json", json.dumps(self.summary() | {key: "1"}))
            _, stderr = self.stridefuzz("merge", self.out, key, "--out", "a", code=3)
            self.assertRegex(stderr, f"{key} is no sound run folder: .*must be number")
            self.assertEqual(len(self.findings("known", self.folder / "a")), 1)

    def test_a_killed_run_leaves_no_summary_to_merge(self):
        self.stridefuzz("fuzz", "--ops", "t", "--runs", 10)
        campaign = self.start("fuzz", "--ops", "t")
        campaign.stdout.readline()
        campaign.kill()
        self.assertIn("cannot read", self.stridefuzz("merge", self.out, "--out", "merged", code=3)[1])

    def test_findings_of_one_cause_are_one_entry_and_the_most_harmful_comes_first(self):
        operands = "s = storage(float32, 6); x = input(s, [2, 3], [1, 2]); y = input(s, [2, 3], [3, 1]); copysign(x, y)"
        cases = [self.case(target, operands, target) for target in ("fake", "decomp")]
        self.stridefuzz("replay", *cases, self.case("gaps", GAPS, "functionalize"), "--known", "none", code=1)
        gaps, strides = self.summary()["causes"]
        self.assertEqual((gaps["harm"], strides["harm"]), ("wrong values", "wrong layout"))
        self.assertEqual((strides["targets"], len(strides["aliases"])), (["decomp", "fake"], 1))
        self.assertEqual(strides["cause"], "torch._refs.copysign strides")
        for finding in self.findings("new"):
            script = (self.out / finding["python"]).read_text()
            self.assertLessEqual(len(script.splitlines()), 12, script)
            self.assertNotIn("as_strided", script)

    def test_ci_servers_take_the_names_of_cases_and_files(self):
        self.stridefuzz("fuzz", "--target", "device:cpu", "--ops", "slice", "--seconds", 1, "--jobs", 1, "--verbose")
        self.assertEqual([path for path in self.out.rglob("*") if ":" in path.name], [])
        self.stridefuzz("report", self.out, "one", "two", "--out", "report", code=3)
        cases = ElementTree.parse(self.folder / "report/junit.xml").findall(".//testcase")
        self.assertEqual(len({(case.get("classname"), case.get("name")) for case in cases}), len(cases))

    def test_text_stays_text_in_every_form(self):
        self.stridefuzz("replay", self.write("slice.case", SLICE_CASE), "--known", "none", code=1)
        self.stridefuzz(
            "accept", self.findings("new")[0]["id"], "--reason", HOSTILE, "--upstream", "javascript:alert(1)"
        )
        self.stridefuzz("replay", "--known", self.corpus)
        self.stridefuzz("report", self.out, "<b>missing", "--out", "report", code=3)
        page = (self.folder / "report/index.html").read_text()
        self.assertEqual(page.count("<script>"), 1)
        self.assertNotRegex(page, '<b>missing|href="(?!#)|src=')
        self.stridefuzz("report", self.out, os.fsdecode(b"\xff\xef\xbf\xbf\x02"), "--out", "bytes", code=3)
        self.assertIn(
            "\ufffd\ufffd?", ElementTree.parse(self.folder / "bytes/junit.xml").find(".//error").get("message")
        )
        self.assertIn("<b>missing", ElementTree.parse(self.folder / "report/junit.xml").find(".//error").get("message"))
        self.assertIn(
            r"\</pre\>\<script\>alert(1)\</script\> \& \`\|\`", (self.folder / "report/summary.md").read_text()
        )

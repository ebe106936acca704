"""What each release wrote still opens. data/ has a folder of such files for each."""

import re
import shutil
from pathlib import Path

from command_case import SHIPPED, CommandCase

RELEASES = sorted(path for path in (Path(__file__).parent / "data").iterdir() if path.is_dir())


class StoredFilesTest(CommandCase):
    def each_release(self):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            with self.subTest(release.name):
                yield Path(shutil.copytree(release, self.folder / release.name))

    def ids(self, folder):
        return {re.sub(r"(\.\d+)?\.case$", "", path.name) for path in folder.glob("*.case")}

    def test_findings_keep_their_ids_and_statuses(self):
        for stored in self.each_release():
            corpus = stored / "corpus"
            self.stridefuzz("replay", "--target", "eager,functionalize", "--corpus", corpus, "--known", corpus, code=1)
            for status, folder in (("known", "regressions"), ("new", "regressions/new")):
                self.assertEqual({finding["id"] for finding in self.findings(status)}, self.ids(corpus / folder))

    def test_wrong_values_that_an_earlier_release_described_otherwise_stay_known(self):
        stored = Path(__file__).parent / "data/7e28bb5/twins"
        self.stridefuzz("replay", "--known", stored)
        self.assertEqual({finding["id"] for finding in self.findings("known")}, self.ids(stored))

    def test_a_finding_accepted_in_a_loaded_library_stays_known(self):
        self.plant("select-negative-index-at-offset")
        for stored in self.each_release():
            self.stridefuzz("replay", stored / "loaded/regressions", "--corpus", stored / "loaded")
            self.assertEqual({f["id"] for f in self.findings("known")}, self.ids(stored / "loaded/regressions"))

    def test_every_evolving_input_runs(self):
        for stored in self.each_release():
            shutil.copytree(stored / "corpus/evolving", self.corpus / "evolving", dirs_exist_ok=True)
            self.stridefuzz("fuzz", "--runs", 0, "--corpus", self.corpus)  # the default one gets the shipped seeds too
            self.assertEqual(self.summary()["targets"][0]["programs"], len(list(self.corpus.glob("evolving/inputs/*"))))

    def test_run_folders_merge_with_new_ones_and_serve_as_an_earlier_night(self):
        self.stridefuzz("fuzz", "--ops", "t", "--runs", 10, "--out", "today")
        for stored in self.each_release():
            self.stridefuzz("merge", stored / "fuzz", stored / "nightly", "today", "--out", self.out, code=1)
            before = {f["id"] for run in ("fuzz", "nightly") for f in self.summary(stored / run)["findings"]}
            self.assertLessEqual(before, {finding["id"] for finding in self.summary()["findings"]})
            self.stridefuzz("report", stored / "fuzz", "--out", "report")
            night = ("nightly", "--ops", "slice", "--seconds", 2, "--known", "none", "--baseline", stored / "nightly")
            self.stridefuzz(*night, code=1)
            still = [f for f in self.findings("new") if f["id"] in self.summary()["since_baseline"]["still"]]
            self.assertEqual([finding["aliases"] for finding in still], [["eager-slice.Tensor-d56dd5"]] * 2)

    def test_the_old_id_of_a_shipped_finding_still_names_its_case(self):
        joined = [
            path
            for path in sorted(SHIPPED.glob("regressions/eager/*[0-9a-f].case"))
            if not re.search(r"\.\d+$", path.stem) and f"finding: {path.stem}\n" not in path.read_text()
        ]
        self.stridefuzz("replay", *joined[:5])
        aliases = {alias for finding in self.findings("known") for alias in finding["aliases"]}
        self.assertEqual(len(aliases & {path.stem for path in joined[:5]}), 5)

"""No command replaces or deletes a file that a user has written or edited."""

import shutil
import subprocess
from pathlib import Path

from command_case import SLICE_CASE, CommandCase

FINDING = "eager-slice-9303ec"
QUICK = ("fuzz", "--ops", "t", "--runs", 20, "--seed", 1, "--known", "none")
NIGHT = ("nightly", "--ops", "t", "--seconds", 1, "--jobs", 1, "--known", "none")


class UsersFilesTest(CommandCase):
    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def find(self, *options):
        return self.stridefuzz("replay", self.write("slice.case", SLICE_CASE), "--known", "none", *options, code=1)

    def edit(self, path):
        with path.open("a") as file:
            file.write("# my note\n")

    def test_bad_arguments_touch_nothing(self):
        self.stridefuzz(*NIGHT)
        self.write("malformed/seeds/a.case", "stridefuzz 1\nflip(\n")
        self.write("raises.py", "raise ValueError\n")
        self.write("prose.md", "It is broken.\n")
        self.write("file", "no library")
        before = self.files()
        for args in [
            ("fuzz", "--ops", "slcie"),
            ("sweep", "--ops", "slcie", "--in-python", "--corpus", "fresh"),
            ("fuzz", "--ops", "t", "--corpus", "malformed"),
            ("fuzz", "--ops", "t", "--load", "file", "--corpus", "fresh"),
            ("nightly", "--ops", "t", "--corpus", "malformed"),
            ("nightly", "--ops", "t", "--samples", "raises.py"),
            ("nightly", "--baseline", "missing"),
            ("replay", "missing.case"),
            ("minimize", "malformed/seeds/a.case"),
            ("bisect", "missing.case", "--releases", "2.1"),
            ("repro", "prose.md"),
            ("merge", "missing", "--out", self.out),
            ("report", "missing", "--out", self.out),
        ]:
            with self.subTest(args):
                self.stridefuzz(*args, code=2)
                self.assertEqual(self.files(), before)

    def test_files_that_are_not_in_the_way_stay(self):
        names = ["steps/notes.txt", "findings/notes.md", "shards/mine"]
        mine = [self.write(f"out/{name}", "mine") for name in names]
        self.stridefuzz(*NIGHT)
        self.stridefuzz(*QUICK)
        self.assertFalse((self.out / "index.html").exists())  # it would pass for the report of the second run
        mine.append(self.write("out/index.html", "mine"))
        self.stridefuzz(*QUICK)
        self.assertEqual({path.read_text() for path in mine}, {"mine"})

    def test_a_file_in_the_way_stops_the_command_and_is_named(self):
        self.find("--out", "run")
        for name, args in [
            ("summary.json", QUICK),
            ("earlier-summary.json", QUICK),
            (f"findings/{FINDING}.md", QUICK),
            ("eager-blocks.txt", (*QUICK, "--verbose")),
            ("junit.xml", NIGHT),
            ("index.html", ("report", "run", "--out", self.out)),
            ("summary.json", ("merge", "run", "--out", self.out)),
        ]:
            with self.subTest(name=name, command=args[0]):
                self.write(f"out/{name}", "mine")
                before = self.files()
                self.assertIn(f"{name} is in the way", self.stridefuzz(*args, code=2)[1])
                self.assertEqual(self.files(), before)
                shutil.rmtree(self.out)

    def test_an_edited_result_is_in_the_way_too(self):
        for name in ("summary.md", f"findings/{FINDING}.md", f"findings/{FINDING}.case"):
            with self.subTest(name):
                self.find()
                self.stridefuzz("report", self.out, "--out", self.out)
                self.edit(self.out / name)
                self.assertIn(f"{name} is in the way: it has been edited", self.stridefuzz(*QUICK, code=2)[1])
                (self.out / name).unlink()

    def test_a_run_folder_without_a_record_is_copied_before_it_is_used_again(self):
        stored = Path(__file__).parent / "data/7e28bb5/nightly"
        shutil.copytree(stored, self.out)
        self.edit(self.out / "findings/eager-slice.Tensor-d56dd5.md")
        before = {path.relative_to(self.out): text for path, text in self.files().items() if text}
        self.find()
        self.assertEqual({name: (self.out / "earlier" / name).read_bytes() for name in before}, before)
        self.assertEqual(self.summary()["command"], "replay")

    def test_accepting_twice_keeps_the_link_and_every_comment(self):
        self.find()
        new, accepted = self.corpus / "regressions/new", self.corpus / "regressions"
        shutil.copytree(new, self.folder / "artifact")
        self.stridefuzz("accept", FINDING, "--reason", "First.", "--upstream", "https://example.invalid/1")
        self.edit(accepted / f"{FINDING}.case")
        shutil.copytree(self.folder / "artifact", new, dirs_exist_ok=True)
        self.stridefuzz("accept", FINDING, "--reason", "Second.")
        self.assertRegex((accepted / f"{FINDING}.case").read_text(), "(?s)upstream: https.*reason: Second.*my note")
        self.assertEqual({path.name for path in accepted.rglob("*.*")}, {f"{FINDING}.case", f"{FINDING}.py"})

        shutil.copytree(self.folder / "artifact", new, dirs_exist_ok=True)
        self.edit(new / f"{FINDING}.py")
        self.stridefuzz("accept", FINDING, "--reason", "Third.")
        self.assertIn("my note", (accepted / f"{FINDING}.2.py").read_text())

    def test_an_edited_script_of_a_new_finding_stays(self):
        self.find()
        case = self.corpus / f"regressions/new/{FINDING}.case"
        case.write_text(case.read_text().replace("\nscript:", "\n# script:"))  # as an interrupted run leaves it
        self.edit(case.with_suffix(".py"))
        self.find()
        self.assertIn("\nscript:", case.read_text())
        self.assertIn("my note", case.with_suffix(".py").read_text())

    def test_prune_and_a_campaign_delete_only_their_own_inputs(self):
        mine = [self.write(f"corpus/evolving/{name}", "mine") for name in ("inputs/notes", "incoming/drafts/notes")]
        self.stridefuzz(*QUICK)
        self.stridefuzz("prune")
        self.assertEqual({path.read_text() for path in mine}, {"mine"})

    def test_disposable_output_ignores_itself_in_git_and_findings_do_not(self):
        subprocess.run(["git", "init", "--quiet"], cwd=self.folder, check=True)
        campaign = [self.program, "fuzz", "--ops", "slice", "--known", "none", "--runs", "1500", "--seed", "1"]
        self.assertEqual(subprocess.run(campaign, cwd=self.folder, capture_output=True).returncode, 1)
        self.assertTrue(any(self.folder.glob("reports/runs/*/summary.json")))
        listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=self.folder)
        self.assertEqual({Path(line).parent for line in listed.decode().splitlines()}, {Path("corpus/regressions/new")})

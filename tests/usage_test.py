"""Bad usage, bad input, and what a terminal and a log get to see."""

import contextlib
import os
import pty
import subprocess

from command_case import SHIPPED, SLICE_CASE, CommandCase

LOUD_OP = """import torch

@torch.library.custom_op("loud::op", mutates_args=())
def op(x: torch.Tensor) -> torch.Tensor:
    if not x.is_contiguous():
        raise RuntimeError("\\x1b]0;title\\x07")
    return x.clone()
"""


class UsageTest(CommandCase):
    def test_bad_usage_names_its_cause_and_exits_2(self):
        self.write("file", "no library")
        for args, message in [
            ([], "fuzz"),
            (["fuzz", "--seconds", "-1"], "expected a number above 0"),
            (["fuzz", "--seconds", 1, "--runs", 1], "excludes"),
            (["fuzz", "--ops", "slise"], "did you mean 'slice'?"),
            (["fuzz", "--target", "eagre"], "did you mean 'eager'?"),
            (["fuzz", "--target", "autograd", "--ops", "add"], "takes none of the ops"),
            (["sweep", "--shard", "3/2"], "expected I/N"),
            (["replay", "--known", "missing"], "--known missing: expected a folder"),
            (["replay", "--load", "missing.so"], "there is no such file"),
            (["replay", "--load", "file"], "cannot load"),
            (["replay", "--out", "file/below"], "cannot write in"),
            (["replay", "missing.case"], "cannot read missing.case: No such file"),
            (["fuzz", "--corpus", ""], "--corpus: expected a path"),
            (["merge", "", "--out", "a"], "expected a path"),
            (["replay", "--python", ""], "--python: expected a path"),
            (["accept", "nothing", "--reason", "Because."], "no finding 'nothing'"),
            (["accept", "nothing", "--reason", " "], "expected a sentence"),
        ]:
            with self.subTest(args):
                self.assertIn(message, self.stridefuzz(*args, code=2)[1])

    def test_a_target_that_takes_none_of_the_ops_is_left_out(self):
        stdout, _ = self.stridefuzz("fuzz", "--target", "autograd,eager", "--ops", "add", "--runs", 20, "--seed", 1)
        self.assertIn("autograd is left out", stdout)
        self.assertEqual([target["name"] for target in self.summary()["targets"]], ["eager"])

    def test_a_folder_with_the_name_of_a_program_is_no_environment(self):
        (self.folder / "python/stridefuzz").mkdir(parents=True)
        self.stridefuzz("replay", self.write("slice.case", SLICE_CASE), "--python", "python")

    def test_control_characters_do_not_reach_the_terminal(self):
        _, stderr = self.stridefuzz("fuzz", "--target", "a\x1b[2J\x9b\x07", code=2)
        self.assertIn(r"a\x1b[2J\x9b\x07", stderr)
        loud = self.write("loud.py", LOUD_OP)
        case = self.case("loud", "s = storage(float32, 4); x = input(s, [2], [2]); loud::op(x)")
        for command in ("replay", "explain"):
            printed = "".join(self.stridefuzz(command, case, "--load", loud, code=1))
            self.assertIn(r"\x1b]0;title\x07", printed)
            self.assertNotIn("\x1b", printed)

    def test_every_malformed_case_is_reported_with_its_place(self):
        self.write("a.case", SLICE_CASE.replace("select", "selcet"))
        self.write("b.case", SLICE_CASE + "expect row: sizes=[4]\n")
        _, stderr = self.stridefuzz("replay", "a.case", "b.case", code=2)
        self.assertEqual(
            stderr,
            "a.case:4:7: unknown op 'selcet'; did you mean 'select'?\n"
            "b.case:7:13: wrong expectation: the reference gives sizes=[5]\n",
        )

    def test_a_case_with_nothing_to_compare_exits_3(self):
        self.write("huge.case", "stridefuzz 1\nempty([2**40])\n")
        self.assertIn("over the memory budget", self.stridefuzz("replay", "huge.case", code=3)[1])

    def test_a_target_that_does_not_start_exits_3(self):
        self.plant("no such fault")
        self.assertIn("does not start", self.stridefuzz("fuzz", code=3)[1])

    def test_an_error_in_a_loaded_file_has_its_line_and_comes_last(self):
        for text in ("x = 1\ny = z\n", "x = 1\ny = = 2\n"):
            stdout, _ = self.stridefuzz("fuzz", "--ops", "ruled", "--load", self.write("bad.py", text), code=3)
            self.assertRegex(stdout, r"bad\.py:2: (Name|Syntax)Error.*\nverdict: INCOMPLETE.*\n$")

    def test_output_that_cannot_be_written_is_an_error(self):
        case = self.write("slice.case", SLICE_CASE)
        for args in (["export", case, "--as", "cpp"], ["replay", case], ["ops", "--ops", "t"], ["--help"]):
            with self.subTest(args), open("/dev/full", "w") as full:
                self.assertEqual(subprocess.run(self.command(*args), stdout=full, stderr=subprocess.PIPE).returncode, 3)

    def test_a_run_names_its_pytorch_first_and_its_verdict_last(self):
        stdout, _ = self.stridefuzz("fuzz", "--ops", "t", "--runs", 2000)
        self.assertRegex(stdout, r"(?s)^PyTorch 2\S+ in /.*\nverdict: PASS[^\n]*\n$")
        self.assertEqual(self.findings("fixed"), [])
        self.assertNotIn("reached each class", stdout)
        self.assertIn("reached each class", self.stridefuzz("fuzz", "--ops", "t", "--runs", 9, "--verbose")[0])

    def test_a_failed_install_is_tried_again(self):
        # Like a real client, it makes the prefix before it fails.
        client = self.write("bin/micromamba", '#!/bin/sh\nmkdir -p "$4"; echo "the disk is full"; exit 1\n')
        client.chmod(0o755)
        settings = {"PATH": f"{client.parent}:{os.environ['PATH']}", "STRIDEFUZZ_CACHE": str(self.folder / "cache")}
        command = [SHIPPED.parent / "run", "exec", "true"]
        for _ in range(2):
            done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 3)
            self.assertRegex(done.stderr, "the disk is full\n.*could not install")
        client.write_text(client.read_text().replace("exit 1", "exit 0"))
        subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)

    def test_run_leaves_the_users_python_as_it_is(self):
        python = self.write("bin/python", '#!/bin/sh\necho "mine: $PYTHONNOUSERSITE,$CONDA_PREFIX,$PATH"\n')
        python.chmod(0o755)
        path = f"{python.parent}:{os.environ['PATH']}"
        settings = {
            name: value for name, value in os.environ.items() if name not in ("PYTHONNOUSERSITE", "CONDA_PREFIX")
        }
        command = [SHIPPED.parent / "run", "fuzz", "--python", "python"]
        done = subprocess.run(command, cwd=self.folder, env=settings | {"PATH": path}, text=True, capture_output=True)
        self.assertIn(f"mine: ,,{path}\n", done.stderr)

    def test_a_case_of_real_size_runs(self):
        declarations = "s = storage(float32, 4*512*96*96)\nx = input(s, [4, 512, 96, 96], [512*96*96, 96*96, 96, 1])\n"
        self.write("real.case", f"stridefuzz 1\n{declarations}contiguous(x, memory_format=channels_last)\n")
        self.stridefuzz("replay", "real.case")
        self.assertEqual(self.summary()["targets"][0]["calls"], 1)

    def test_the_seeds_agree_with_eager(self):
        stdout, _ = self.stridefuzz("replay", SHIPPED / "seeds")
        self.assertEqual(stdout.count(": agrees\n"), len(list((SHIPPED / "seeds").glob("*.case"))))

    def test_a_budget_that_passes_during_start_up_still_compares_each_named_op(self):
        self.stridefuzz("fuzz", "--seconds", 0.01, "--ops", "t,flip", "--seed", 1, "--jobs", 1)
        for name in ("t", "flip"):
            self.assertGreater(self.summary()["targets"][0]["ops"][name]["valid"], 0)

    def test_a_terminal_gets_a_live_line_and_a_log_plain_ones(self):
        args = ("fuzz", "--seconds", 1.5, "--ops", "t")
        self.assertNotRegex("".join(self.stridefuzz(*args)), "\x1b")
        ours, theirs = pty.openpty()
        shown = b""
        with subprocess.Popen(
            self.command(*args), cwd=self.folder, env=self.environment | {"TERM": "xterm"}, stdout=theirs, stderr=theirs
        ):
            os.close(theirs)
            with contextlib.suppress(OSError):
                while chunk := os.read(ours, 4096):
                    shown += chunk
        os.close(ours)
        self.assertRegex(shown, rb"\reager: \d+ s, [\d,]+ calls .*\x1b\[K")

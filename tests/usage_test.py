"""Bad usage, bad input, and what a terminal and a log get to see."""

import contextlib
import os
import pty
import subprocess

from command_case import SHIPPED, SLICE_CASE, CommandCase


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
            (["accept", "nothing", "--reason", "Because."], "no finding 'nothing'"),
            (["accept", "nothing", "--reason", " "], "expected a sentence"),
        ]:
            with self.subTest(args):
                self.assertIn(message, self.stridefuzz(*args, code=2)[1])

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

    def test_a_case_of_real_size_runs(self):
        declarations = "s = storage(float32, 4*512*96*96)\nx = input(s, [4, 512, 96, 96], [512*96*96, 96*96, 96, 1])\n"
        self.write("real.case", f"stridefuzz 1\n{declarations}contiguous(x, memory_format=channels_last)\n")
        self.stridefuzz("replay", "real.case")
        self.assertEqual(self.summary()["targets"][0]["calls"], 1)

    def test_the_seeds_agree_with_eager(self):
        stdout, _ = self.stridefuzz("replay", SHIPPED / "seeds")
        self.assertEqual(stdout.count(": agrees\n"), len(list((SHIPPED / "seeds").glob("*.case"))))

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

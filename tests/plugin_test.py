"""The plug-in that is compiled for the PyTorch of --python."""

import os
import sys
import venv

from command_case import CommandCase

CAMPAIGN = ("fuzz", "--ops", "slice", "--known", "none", "--runs", 3000, "--seed", 1, "--fail-fast")


class PluginTest(CommandCase):
    def setUp(self):
        super().setUp()
        venv.create(self.folder / "venv", system_site_packages=True, symlinks=True)
        self.python = self.folder / "venv/bin/python"
        self.cache = self.folder / "a cache, with a comma"
        self.environment["STRIDEFUZZ_CACHE"] = str(self.cache)

    def host(self, out=None):
        return self.summary(out)["targets"][0]["host"]

    def test_two_runs_at_once_compile_it_once_and_later_ones_need_no_compiler(self):
        counted = self.write("c++", f'#!/bin/sh\necho >> "$0.calls"\nexec "{os.environ["STRIDEFUZZ_CXX"]}" "$@"\n')
        counted.chmod(0o755)
        self.environment["CXX"] = f'"{counted}"'
        outs = [self.folder / name for name in "ab"]
        runs = [self.start(*CAMPAIGN, "--python", self.python, "--out", out, "--corpus", out / "c") for out in outs]
        printed = "".join(self.finish(run, 1)[1] for run in runs)
        self.assertIn("compiling the plug-in", printed)
        self.assertEqual([self.host(out) for out in outs], ["libtorch", "libtorch"])
        self.assertEqual((self.folder / "c++.calls").read_text(), "\n")

        self.environment["CXX"] = "no-such-compiler"
        self.assertNotIn("plug-in", self.stridefuzz(*CAMPAIGN, "--python", self.python, code=1)[1])
        self.assertEqual(self.host(), "libtorch")

        # One that is damaged would have to be compiled again.
        (plugin,) = self.cache.glob("plugins/*.so")
        os.truncate(plugin, 20000)
        self.assertIn("no C++ compiler", self.stridefuzz(*CAMPAIGN, "--python", self.python, code=1)[1])

    def test_without_a_working_compiler_eager_runs_in_python_and_says_why(self):
        for compiler, words in [("no-such-compiler", "no C\\+\\+ compiler"), ("false", "cannot compile .* see .*log")]:
            self.environment["CXX"] = compiler
            _, stderr = self.stridefuzz(*CAMPAIGN, "--python", self.python, code=1)
            self.assertRegex(stderr, f"runs in Python, which is slower.*{words}")
            self.assertEqual(self.host(), "python")

    def test_in_python_does_without_it(self):
        self.stridefuzz(*CAMPAIGN, "--python", sys.executable, "--in-python", code=1)
        self.assertEqual(self.host(), "python")

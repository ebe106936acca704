"""explain, export and bisect."""

import os
import pty
import subprocess
import sys
from pathlib import Path

from command_case import GAPS, SLICE_CASE, CommandCase, slow


class OneCaseTest(CommandCase):
    def test_explain_shows_both_sides_and_the_cell_that_differs(self):
        stdout, _ = self.stridefuzz("explain", self.case("gaps", GAPS, "functionalize"), code=1)
        self.assertIn("rule      the dim counts windows", stdout)
        picture = [
            "cell     0 1 2",
            "x        # # #",
            "w        # . #",
            "y        # . #",
            "expected 2 2 4",
            "observed 2 0 4",
            "           ^",
        ]
        self.assertIn("".join(f"  {line}\n" for line in picture), stdout)
        stdout, _ = self.stridefuzz("explain", self.write("slice.case", SLICE_CASE), code=1)
        self.assertRegex(stdout, r"expected  sizes=\[1\].*\n    observed  sizes=\[0\]")

    def test_colour_only_on_a_terminal_and_without_no_color(self):
        for no_color, coloured in (("", True), ("1", False)):
            ours, theirs = pty.openpty()
            environment = self.environment | {"TERM": "xterm", "NO_COLOR": no_color}
            subprocess.run(
                self.command("explain", self.write("a.case", SLICE_CASE)),
                stdout=theirs,
                env=environment,
                cwd=self.folder,
                check=False,
            )
            self.assertEqual(b"\x1b[" in os.read(ours, 65536), coloured)
            os.close(ours)
            os.close(theirs)

    def test_python_is_exported_as_people_write_it(self):
        script, _ = self.stridefuzz("export", self.case("gaps", GAPS, "functionalize"), "--as", "python")
        self.assertIn(".unfold(0, 1, 2)", script)
        self.assertEqual(self.run_script(self.write("gaps.py", script)), 1)

    def test_a_script_does_not_grow_with_a_storage_that_a_formula_fills(self):
        dtypes = ("uint8", "bfloat16", "bool", "complex64", "float32", "float32")
        body = "".join(
            f"s{i} = storage({dtype}, 3000); x{i} = input(s{i}, [2], [1]); " for i, dtype in enumerate(dtypes)
        )
        script, _ = self.stridefuzz("export", self.case("formula", body + "alias(x0)"), "--as", "python")
        self.assertEqual(self.run_script(self.write("formula.py", script)), 0)  # it checks every cell
        large = self.case("large", "s = storage(uint8, 2**24); x = input(s, [4], [1]); alias(x)")
        self.assertLess(len(self.stridefuzz("export", large, "--as", "python")[0]), 4000)

    @slow
    def test_cpp_is_exported_and_fails_just_when_there_is_a_bug(self):
        torch = Path(os.environ["STRIDEFUZZ_TORCH_LIBRARY"]).parent
        flags = [
            f"-I{os.environ['STRIDEFUZZ_TORCH_HEADERS']}",
            f"-L{torch}",
            f"-Wl,-rpath,{torch}",
            "-ltorch_cpu",
            "-lc10",
        ]
        large = self.case(
            "large",
            "a = storage(int16, 9000, values=[1, 2, 7]); b = storage(float32, 10**7); c = storage(bool, 9000); "
            "x = input(a, [8], [3], 8000); y = input(b, [8], [3], 9999001); z = input(c, [8], [3], 8001); "
            "w = mul(x, y); where(z, w, y)",
        )
        for case, status in ((self.write("slice.case", SLICE_CASE), 1), (large, 0)):
            source = self.write("case.cpp", self.stridefuzz("export", case, "--as", "cpp")[0])
            self.assertLess(source.stat().st_size, 10000)
            subprocess.run(
                [os.environ["STRIDEFUZZ_CXX"], "-std=c++20", source, *flags, "-o", self.folder / "case"], check=True
            )
            self.assertEqual(
                subprocess.run([self.folder / "case"], capture_output=True, check=False).returncode, status
            )

    def test_a_finding_has_a_text_for_the_tracker(self):
        self.stridefuzz("replay", self.write("slice.case", SLICE_CASE))
        text = (self.out / self.findings("known")[0]["issue"]).read_text()
        self.assertTrue(text.startswith("# `slice` gives a wrong shape when `step` is huge\n"), text)
        self.assertRegex(text, r"(?s)### . Describe the bug.*```python.*Seen: the result has.*### Versions")

    def test_bisect_looks_for_the_same_finding(self):
        for signature, state in (("slice.Tensor shape", "has it"), ("slice.Tensor refuses", "fails in another way")):
            case = self.write("slice.case", f"{SLICE_CASE}finding: some\nsignature: {signature}\n")
            self.stridefuzz("bisect", case, "--python", sys.executable, "--python", "/bin/false")
            self.assertEqual({release["state"] for release in self.summary()["releases"]}, {state, "cannot tell"})
        self.assertIn("expected a range", self.stridefuzz("bisect", case, "--releases", "2.8..", code=2)[1])

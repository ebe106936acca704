"""The CPack archive, far from the checkout."""

import os
import subprocess
import tarfile

from command_case import BIN, GAPS, SHIPPED, CommandCase, slow


class InstallTest(CommandCase):
    def test_the_archive_runs_a_campaign_a_python_target_and_repro(self):
        subprocess.run(
            [os.environ["STRIDEFUZZ_CPACK"], "-B", self.folder], cwd=BIN.parent, capture_output=True, check=True
        )
        (archive,) = self.folder.glob("stridefuzz-*.tar.gz")
        with tarfile.open(archive) as tar:
            tar.extractall(self.folder / "unpacked", filter="data")
        (prefix,) = (self.folder / "unpacked").iterdir()
        self.program = prefix / "bin/stridefuzz"
        # If the checkout's findings were read, this one would be known.
        for path in prefix.glob("share/stridefuzz/regressions/eager/eager-chunk-*"):
            path.unlink()

        self.stridefuzz("fuzz", "--ops", "slice", "--runs", 500, "--seed", 1)
        known = {finding["op"] for finding in self.findings("known")}
        self.assertEqual(known & {"slice.Tensor", "chunk"}, {"slice.Tensor"})
        self.stridefuzz("replay", self.case("gaps", GAPS, "fake"))
        self.stridefuzz("repro", self.write("report.py", (SHIPPED / "reports/slice_huge_step.py").read_text()), code=1)

    @slow
    def test_a_library_with_coverage_instrumentation_loads_and_guides_libfuzzer(self):
        source = self.write("lib.cpp", "int branchy(int x) { return x > 3 ? x * 2 : x; }\n")
        library = self.folder / "lib.so"
        subprocess.run(
            [os.environ["STRIDEFUZZ_CXX"], "-shared", "-fPIC", "-fsanitize=fuzzer-no-link", source, "-o", library],
            check=True,
        )
        self.stridefuzz("fuzz", "--load", library, "--runs", 10, "--seed", 1)
        alone = subprocess.run(
            [BIN / "fuzz_programs", "-runs=1"],
            env=self.environment | {"STRIDEFUZZ_LOAD": str(library)},
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertIn("Loaded 2 modules", alone.stderr)

"""A damaged cache is rebuilt."""

import sys
from pathlib import Path

from command_case import CommandCase, slow

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from stridefuzz import caches  # noqa: E402


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


class CachesTest(CommandCase):
    def test_only_an_intact_file_or_folder_is_found(self):
        file = self.write("made/a/file.so", "contents")
        for made, damage in [
            (file, halve),
            (file, lambda kept: kept.write_text("Contents")),
            (file.parents[1], lambda kept: halve(kept / "a/file.so")),
            (file.parents[1], lambda kept: (kept / "a/file.so").unlink()),
        ]:
            key = self.folder / "cache/torch-2.1[x].so"
            kept = caches.keep(made, key)
            self.assertEqual(caches.find(key), kept)
            damage(kept)
            self.assertIsNone(caches.find(key))
            self.assertFalse(kept.exists())

    def twice(self, damaged, *args):
        self.environment["STRIDEFUZZ_CACHE"] = str(self.folder / "cache")
        self.stridefuzz(*args, "--corpus", "a")
        before = self.summary()["targets"][0]
        paths = [path for path in self.folder.glob(f"cache/{damaged}") if path.is_file()]
        self.assertTrue(paths)
        for path in paths:
            halve(path)
        self.stridefuzz(*args, "--corpus", "b")
        return before, self.summary()["targets"][0]

    @slow
    def test_samples(self):
        before, after = self.twice("samples/*", "fuzz", "--ops", "nll_loss*", "--runs", 99, "--seed", 1)
        self.assertEqual(before["ops"], after["ops"])

    @slow
    def test_inductors_probes_and_headers(self):
        case = self.case("neg", "s = storage(float32, 40); x = input(s, [40], [1]); neg(x)", "inductor")
        before, after = self.twice("inductor/**/*", "replay", case)
        self.assertEqual(before["instruction_set"], after["instruction_set"])

"""The Python scripts fail just when there is a bug."""

import os
import runpy
import traceback

import torch._dynamo
import torch.distributed.tensor  # noqa: F401 (imported once here, so that each forked script starts at once)
from command_case import SHIPPED, CommandCase, slow


def fails(script):
    child = os.fork()
    if child == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # PyTorch's warnings
        try:
            runpy.run_path(str(script))
            os._exit(0)
        except (NameError, SyntaxError, AttributeError) as error:
            # PyTorch's own use of a None is a bug of its own.
            is_in_pytorch = "/torch/" in traceback.extract_tb(error.__traceback__)[-1].filename
            os._exit(1 if is_in_pytorch and "NoneType" in str(error) else 2)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code != 2, f"{script} is broken"
    return code != 0


MATRIX = (
    "s = storage(float32, 8); x = input(s, [2, 3], [1, 2], 1); t = storage(float32, 12); o = input(t, [2, 3], [6, 2]); "
)
SOUND = {
    "view": "y = t(x); flip(y, [0])",
    "write": "add_(o, x)",
    "split": "split(x, 1)",
    "refused": "select(x, 5, 0); expect refused",
    "twin": "y = t(x); cumsum(y, 0)",
    "results": "sort(x, 0)",
    "in-place": "sin_(o)",
}
# What a finding on a sound case may claim, and the form of its script. Each must pass.
CLAIMS = [("values", "", "full"), ("values", "elements result=0", "aten"), ("values", "cells operand=self", "aten")]


class ReproducersTest(CommandCase):
    @slow
    def test_every_known_finding_has_a_reason_and_scripts_that_fail(self):
        self.stridefuzz("replay", "--target", "eager,autograd,meta,functionalize")
        self.assertGreater(len(self.findings("known")), 10)
        for finding in self.summary()["findings"]:
            self.assertTrue(finding["reason"], finding["id"])
            for signature in finding["signatures"]:
                with self.subTest(signature["signature"]):
                    # Such a bug reads memory that only a run of stridefuzz fills.
                    if "script: none" in (self.out / signature["case"]).read_text():
                        continue
                    self.assertEqual(fails(self.out / signature["python"]), finding["status"] == "known")

    def test_the_scripts_of_sound_cases_pass(self):
        seeds = sorted((SHIPPED / "seeds").glob("*.case"))
        for seed in seeds:
            self.write(f"cases/{seed.name}", f"{seed.read_text()}finding: {seed.stem}\nsignature: alias values\n")
        self.stridefuzz("replay", "cases")
        self.assertEqual([fails(self.out / fixed["python"]) for fixed in self.findings("fixed")], [False] * len(seeds))

    def check_sound_cases(self, programs_by_target):
        for target, names in programs_by_target.items():
            for name in names.split():
                for number, (kind, about, form) in enumerate(CLAIMS):
                    kind, about = ("shape", about and "layout") if target in ("fake", "meta") else (kind, about)
                    labels = f"finding: {target}-{name}-{number}; signature: * {kind}; about: {about}; script: {form}; "
                    self.case(f"cases/{target}-{name}-{number}", labels + MATRIX + SOUND[name], target)
        self.stridefuzz("replay", "cases", "--known", "none")
        fixed = self.findings("fixed")
        self.assertEqual(len(fixed), len(list(self.folder.glob("cases/*"))))
        self.assertEqual([finding["id"] for finding in fixed if fails(self.out / finding["python"])], [])

    def test_every_form_passes_where_there_is_no_bug(self):
        every = " ".join(SOUND)
        self.check_sound_cases(
            {
                **dict.fromkeys(["eager", "fake", "functionalize"], every),
                "meta": "write split refused",
                "decomp": "write twin",
                "vmap": "view write twin results",
                "jvp": "view write",
                "autograd": "split twin results",
            }
        )

    @slow
    def test_every_form_passes_under_a_compiler_too(self):
        targets = ["aot-eager", "export", "symbolic", "lazy", "inductor-dynamic"]
        self.check_sound_cases(dict.fromkeys(targets, "view split twin results"))

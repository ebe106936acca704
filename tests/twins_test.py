"""Ops without a rule: ATen's, and custom ones in Python and in C++."""

import os
import subprocess
from pathlib import Path

import torch  # noqa: F401 (imported once here, so that each forked script starts at once)
from command_case import BIN, CommandCase, slow
from reproducers_test import fails

PYTHON_OPS = Path(__file__).parents[1] / "bench/custom_ops/ops.py"
CPP_OPS = BIN / "libcustom_ops.so"

MATRIX = "s = storage(float32, 6); x = input(s, [2, 3], [3, 1]); "
TRANSPOSED = MATRIX + "y = t(x); "

PICKY_OP = """import torch

@torch.library.custom_op("picky::rows", mutates_args=())
def rows(x: torch.Tensor, mode: str, lengths: list[int]) -> torch.Tensor:
    if mode != 'a "quoted" word' or lengths != [7, 11] or x.dim() != 2:
        raise ValueError("wrong arguments")
    return x.as_strided(x.shape, (x.shape[1], 1)).clone()
"""

UNRULY_OPS = """import os, torch

@torch.library.custom_op("unruly::noise", mutates_args=())
def noise(x: torch.Tensor) -> torch.Tensor:
    return torch.rand(x.numel() + int(not x.is_contiguous()))[-x.numel():].clone() if x.numel() else torch.empty(0)

@torch.library.custom_op("unruly::dies_when_invalid", mutates_args=())
def dies_when_invalid(x: torch.Tensor) -> torch.Tensor:
    return os.abort() if x.dim() == 3 else x.clone()
"""


class CustomOpsTest(CommandCase):
    def test_a_gap_in_atens_dtypes_is_not_the_fault_of_an_op_in_libtorch(self):
        strided = "s = storage(float8_e5m2, 6); x = input(s, [3], [0]); cppedges::"
        self.stridefuzz("replay", self.case("gap", strided + "square(x)"), "--load", CPP_OPS, code=3)
        self.assertRegex(" ".join(self.summary()["targets"][0]["skips"]), "it calls aten::mul, which PyTorch")
        self.stridefuzz("replay", self.case("own", strided + "only_contiguous(x)"), "--load", CPP_OPS, code=1)

    def test_a_campaign_checks_valid_calls_in_further_layouts(self):
        campaign = ("fuzz", "--load", CPP_OPS, "--jobs", 1, "--fail-fast", "--ops")
        self.stridefuzz(*campaign, "cppops::right_double", "--seconds", 5)
        (target,) = self.summary()["targets"]
        self.assertGreater(target["calls"], 2 * target["programs"])
        self.stridefuzz(*campaign, "cppedges::dies_at_an_offset", "--seconds", 300, code=1)
        self.assertEqual(
            [(f["kind"], f["status"]) for f in self.summary()["findings"] if "::" in f["op"]], [("crash", "new")]
        )

    def test_each_planted_bug_is_found_and_no_correct_twin_is_blamed(self):
        on_eager = {
            "assumes_contiguous": "values",
            "ignores_offset": "values",
            "assumes_dense_last_dim": "values",
            "writes_input": "aliasing",
            "writes_out_densely": "values",
        }
        for namespace, library in [("pyops", PYTHON_OPS), ("cppops", CPP_OPS)]:
            for target, ops, expected in [
                ("eager", "*", on_eager),
                ("fake", "*_strides", {"wrong_fake_strides": "strides"}),
                ("autograd", "*backward*", {"backward_assumes_contiguous": "values"}),
            ]:
                with self.subTest(namespace, target=target):
                    chosen = f"{namespace}::{ops},{namespace}::right_*"
                    campaign = ("fuzz", "--load", library, "--target", target, "--ops", chosen, "--corpus", namespace)
                    self.stridefuzz(*campaign, "--runs", 1200 if target == "eager" else 400, "--seed", 1, code=1)
                    found = {(f["op"].partition("::")[2], f["kind"]): f for f in self.findings("new")}
                    self.assertEqual({op for op, _ in found}, set(expected))
                    for op, kind in expected.items():
                        finding = found.get((op, kind)) or found[op, "out-of-bounds"]
                        self.assertTrue(fails(self.out / finding["python"]), op)

    def test_libtorch_and_python_both_see_the_bugs_that_the_twin_shares(self):
        rows = "s = storage(float32, 6); x = input(s, [2, 3], [3, 1]); cppedges::"
        empty = "s = storage(float32, 0); x = input(s, [3, 0], [1, 1]); cppedges::"
        for host, options in [("libtorch", ()), ("python", ("--in-python",))]:
            bodies = [rows + "reads_one_more(x)", empty + "by_rows(x)", empty + "by_rows_without_meta(x)"]
            cases = [self.case(f"edge{i}", body) for i, body in enumerate(bodies)]
            self.stridefuzz("replay", *cases, "--load", CPP_OPS, "--corpus", host, *options, code=1)
            self.assertEqual(self.summary()["targets"][0]["host"], host)
            found = {finding["op"].partition("::")[2]: finding["kind"] for finding in self.findings("new")}
            self.assertEqual(found, {"reads_one_more": "crash", "by_rows": "refuses"})

    def test_an_empty_out_of_the_wrong_size_may_be_refused(self):
        body = "s = storage(float32, 2); x = input(s, [2], [1]); r = storage(float32, 0); o = input(r, [0], [1]); "
        self.stridefuzz("replay", self.case("out", body + "pyops::right_out(x, out=o)"), "--load", PYTHON_OPS, code=3)
        self.assertEqual(self.summary()["findings"], [])

    def test_a_finding_opens_without_its_library_and_is_fixed_with_the_op(self):
        library = self.write("ops.py", PYTHON_OPS.read_text())
        case = self.case("custom", TRANSPOSED + "torch.ops.pyops.assumes_contiguous(y)")
        self.assertIn("--load brings", self.stridefuzz("replay", case, code=2)[1])
        self.stridefuzz("replay", case, "--load", library, code=1)
        (finding,) = self.findings("new")
        saved = self.corpus / "regressions/new" / f"{finding['id']}.case"
        self.assertIn("lacks the op", self.stridefuzz("replay", saved, code=3)[1])
        library.write_text(library.read_text().replace("double(cells(x)[: x.numel()].view(x.shape))", "double(x)"))
        self.stridefuzz("replay", saved, "--load", library)
        (fixed,) = self.findings("fixed")
        self.assertFalse(fails(self.corpus / "regressions/new" / f"{fixed['id']}.py"))
        # Away from the library, the script has its own copy of what was wrong.
        script = self.write("elsewhere.py", (self.corpus / "regressions/new" / f"{fixed['id']}.py").read_text())
        self.assertNotIn(str(self.folder), script.read_text())
        library.unlink()
        self.assertTrue(fails(script))
        self.stridefuzz("accept", finding["id"], "--reason", "It follows the data pointer.")

    def test_a_sample_gives_the_arguments_that_the_schema_does_not(self):
        campaign = ("fuzz", "--load", self.write("picky.py", PICKY_OP), "--ops", "picky::*", "--runs", 100, "--seed", 1)
        stdout, _ = self.stridefuzz(*campaign, code=3)
        self.assertIn("no valid call of picky::rows: ValueError: wrong arguments", stdout)
        model = "import picky, torch\npicky.rows(torch.randn(700, 900), 'a \"quoted\" word', [7, 11])\n"
        self.stridefuzz(*campaign, "--samples", self.write("model.py", model), code=1)
        self.assertTrue(all(fails(self.out / finding["python"]) for finding in self.findings("new")))

        for script, message in [("1 / 0", "ZeroDivisionError"), ("pass", "calls no op")]:
            self.assertIn(message, self.stridefuzz(*campaign, "--samples", self.write("bad.py", script), code=2)[1])

    def test_random_values_are_counted_and_a_death_on_some_sizes_is_found(self):
        library = self.write("unruly.py", UNRULY_OPS)
        self.stridefuzz("fuzz", "--load", library, "--ops", "unruly::*", "--runs", 300, "--seed", 1, code=1)
        (target,) = self.summary()["targets"]
        self.assertTrue(any("random" in reason for reason in target["excused"]))
        self.assertEqual({(f["op"], f["kind"]) for f in self.findings("new")}, {("unruly::dies_when_invalid", "crash")})
        self.assertGreater(target["ops"]["unruly::dies_when_invalid"]["valid"], 0)

    @slow
    def test_a_compiler_is_judged_on_a_custom_op(self):
        self.loads = ["--load", PYTHON_OPS]
        self.stridefuzz("replay", self.case("right", TRANSPOSED + "pyops::right_double(y)", "aot-eager"))
        wrong = self.case("wrong", TRANSPOSED + "pyops::wrong_fake_strides(y)", "inductor")
        self.stridefuzz("replay", wrong, code=1)
        (finding,) = self.findings("new")
        self.assertEqual(self.run_script(self.out / finding["python"]), 1)


class AtenTest(CommandCase):
    def test_views_before_and_after_are_judged_on_every_sort_of_target(self):
        body = TRANSPOSED + "values, where = sort(y, 0); z = t(values); g = gelu(z); g.sin_(); flip(g, [0])"
        for target, calls in [("eager", 6), ("fake", 6), ("functionalize", 6), ("autograd", 4)]:
            with self.subTest(target):
                self.stridefuzz("replay", self.case("chain", body, target), code=0 if calls == 6 else 3)
                (counts,) = self.summary()["targets"]
                self.assertEqual((counts["calls"], counts["skipped"]), (calls, 6 - calls))

    def test_a_bug_behind_another_op_without_a_rule_is_minimized_to_its_own_call(self):
        case = self.case("behind", MATRIX + "y = sin(x); z = t(y); kron(z, x)")
        stdout, _ = self.stridefuzz("minimize", case, "--known", "none", code=1)
        self.assertRegex(stdout, r"schema: aten::kron\(.*\n(s2? = .*\n|x2? = .*\n)+kron.default\(x, x2\)\n$")

    @slow
    def test_exports_fail_just_where_there_is_a_bug(self):
        torch_library = Path(os.environ["STRIDEFUZZ_TORCH_LIBRARY"]).parent
        compiler = [os.environ["STRIDEFUZZ_CXX"], "-std=c++20", "-w", f"-I{os.environ['STRIDEFUZZ_TORCH_HEADERS']}"]
        links = [f"-L{torch_library}", f"-Wl,-rpath,{torch_library}", "-ltorch_cpu", "-lc10"]
        out = "o = storage(float32, 12); out = input(o, [2, 3], [6, 2]); "
        for call, is_wrong in [("_softmax.out(x, 1, False, out=out)", True), ("cumsum.out(x, 1, out=out)", False)]:
            case = self.case("exported", MATRIX + out + call)
            script = self.write("exported.py", self.stridefuzz("export", case, "--as", "python")[0])
            self.assertEqual(fails(script), is_wrong)
            source = self.write("exported.cpp", self.stridefuzz("export", case, "--as", "cpp")[0])
            subprocess.run([*compiler, source, *links, "-o", self.folder / "exported"], check=True)
            done = subprocess.run([self.folder / "exported"], capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, int(is_wrong), done.stderr)

    def test_a_campaign_finds_real_bugs_and_passes_ops_that_round(self):
        ops = "kron,median.dim,avg_pool3d.out,huber_loss.out,sum.dim_IntList,linalg_svd,empty.out,bernoulli.default"
        self.stridefuzz("fuzz", "--ops", ops, "--known", "none", "--runs", 4000, "--seed", 1, code=1)
        found = {finding["op"] for finding in self.findings("new")}
        self.assertEqual(found, {"kron", "median.dim", "avg_pool3d.out", "huber_loss.out"})

    def test_what_an_op_may_leave_unwritten_agrees_whatever_it_held(self):
        for dtype in ("bfloat16", "float16", "float32", "uint8"):
            storage = f"s = storage({dtype}, 256, values={list(range(256))}); "
            self.case(f"cases/{dtype}", storage + "x = input(s, [100], [2]); empty.out([1, 120], out=x)")
            self.case(
                f"cases/short-{dtype}", f"s = storage({dtype}, 3); x = input(s, [2], [2]); empty.out([63], out=x)"
            )
        self.stridefuzz("replay", "cases", "--known", "none")

    def test_only_a_stable_sort_promises_the_order_of_ties(self):
        for stable, excuses in [("None", 1), ("True", 0)]:
            out = "v = empty([17]); o = storage(int64, 17); i = input(o, [17], [1]); "
            body = (
                f"s = storage(float32, 1); x = input(s, [17], [0]); {out}sort(x, stable={stable}, values=v, indices=i)"
            )
            self.stridefuzz("replay", self.case("sort", body), "--known", "none")
            excused = self.summary()["targets"][0].get("excused", {})
            self.assertEqual(sum("not promised" in why for why in excused), excuses)

    def test_terms_that_cancel_are_rounding(self):
        # The contiguous kernel and the strided one approximate erf in different ways.
        values = ", ".join(f"{-step / 16}, 71" for step in range(48, 64))
        for cell in range(0, 32, 2):
            self.case(
                f"cases/{cell}", f"s = storage(float32, 32, values=[{values}]); x = input(s, [2], [0], {cell}); gelu(x)"
            )
        self.case("cases/gaps", "s = storage(float32, 3, values=[-3.125, 71, -3.125]); x = input(s, [2], [2]); gelu(x)")
        self.stridefuzz("replay", "cases", "--known", "none")
        self.assertEqual(self.summary()["targets"][0]["calls"], 17)

    def test_the_default_takes_all_ops_and_a_name_keeps_to_those_with_a_rule(self):
        def chosen(*ops):
            self.stridefuzz("fuzz", *ops, "--runs", 40, "--seed", 1)
            return set(self.summary()["targets"][0]["coverage"]["ops"])

        everything, ruled = chosen(), chosen("--ops", "ruled")
        self.assertEqual(len(ruled), 210)
        self.assertGreater(len(everything), 2800)
        self.assertFalse(everything & {"_print", "from_file.out", "set_data", "_conj"})
        self.assertLess(chosen("--ops", "where"), chosen("--ops", "where.*"))
        self.assertLessEqual(chosen("--ops", "where"), ruled)
        self.assertIn("touches files", self.stridefuzz("fuzz", "--ops", "from_file.out", code=2)[1])

    def test_ops_says_how_each_is_judged(self):
        stdout, _ = self.stridefuzz("ops", "--ops", "t,gelu.out,cudnn_convolution,_conj")
        self.assertRegex(stdout, r"(?m)^t +view ")
        self.assertRegex(stdout, r"(?m)^gelu.out +plain twin +\(self, approximate, out\)$")
        self.assertRegex(stdout, r"(?m)^cudnn_convolution +plain twin .* no valid call: Could not run")
        self.assertRegex(stdout, r"(?m)^_conj +never called .* about layout")

    def test_without_opinfo_a_campaign_says_so_and_goes_on(self):
        self.write("broken/expecttest.py", "raise ImportError('not here')")
        self.environment |= {"STRIDEFUZZ_CACHE": str(self.folder / "cache"), "PYTHONPATH": str(self.folder / "broken")}
        _, stderr = self.stridefuzz("fuzz", "--ops", "kron", "--known", "none", "--runs", 3000, "--seed", 1, code=1)
        self.assertIn("OpInfo cannot be loaded", stderr)

"""The comparison of values, on kernels that are grossly wrong and on kernels that only round differently."""

from command_case import CommandCase, slow
from reproducers_test import fails

# Each kernel gives `right(x)` on a contiguous x, and `other(right(x), x)` on any other layout.
OPS = """import torch
import torch.nn.functional as F

library = torch.library.Library("two", "DEF")

def define(name, right, other, **options):
    def kernel(x):
        result = right(x.contiguous()).clone()
        return result if x.is_contiguous() else other(result, x)
    library.define(name + "(Tensor x) -> Tensor", **options)
    library.impl(name, kernel, "CPU")

def tail_unwritten(x):
    result = torch.empty(x.shape)
    result[:, :2] = x[:, :2]
    return result

def in_memory_order(x):
    return x.as_strided(x.shape, (x.shape[1], 1))
"""

TRANSPOSED = "s = storage({}, 6, values={}); x = input(s, [2, 3], [1, 2]); "
WHOLE = [1, 2, 3, 4, 5, 6]
FROM_ZERO = [0, 1, 2, 3, 4, 5]

WRONG = {
    "inverted": ("lambda x: x < 2, lambda r, x: ~r", "float32", WHOLE),
    "off_at_every_jump": ("torch.floor, lambda r, x: r - 1", "float32", WHOLE),
    "off_in_bfloat16": ("torch.floor, lambda r, x: r + 20", "bfloat16", WHOLE),
    "number_for_inf": ("torch.log, lambda r, x: r.nan_to_num(neginf=3)", "float32", FROM_ZERO),
    "other_inf": ("torch.log, lambda r, x: r.abs()", "float16", [0, 1, 1, 1, 1, 1]),
    "nan_for_inf": ("torch.reciprocal, lambda r, x: r + 0 * r", "float32", FROM_ZERO),
    "beside_a_pole": ("lambda x: 1 / (x - 2), lambda r, x: r.where(x < 6, 0)", "float32", WHOLE),
    "beside_a_huge_one": ("lambda x: (x * 14).exp(), lambda r, x: r.where(x > 1, 1)", "float32", WHOLE),
    "tiny": ("lambda x: x * 1e-20, lambda r, x: r.flip(1)", "float32", WHOLE),
    "low_bit": ("lambda x: x + 2**60, lambda r, x: r & ~1", "int64", WHOLE),
    "low_bit_of_uint64": ("lambda x: (-x).view(torch.uint64), lambda r, x: (-x & ~1).view(r.dtype)", "int64", WHOLE),
    "float8_in_memory_order": ("torch.clone, lambda r, x: in_memory_order(x).clone()", "float8_e5m2", WHOLE),
    "index_at_ties": ("lambda x: x.argmax(1), lambda r, x: (r + 1) % 3", "float32", [2] * 6),
    "only_in_float32": ("lambda x: x + (x.dtype == torch.float32), lambda r, x: x + 0", "float32", WHOLE),
    "unwritten_tail": ("tail_unwritten, lambda r, x: x.clone()", "float32", WHOLE),
    "never_written": ("lambda x: torch.empty(x.shape), lambda r, x: r", "float32", WHOLE),
    "dropout_of_others": ("F.dropout, lambda r, x: F.dropout(in_memory_order(x))", "float32", WHOLE),
}

RIGHT = {
    "last_of_ties": ("lambda x: x.argmax(1), lambda r, x: 2 - x.flip(1).argmax(1)", "float32", [2, 0] * 3),
    "below_a_jump": ("torch.floor, lambda r, x: (x * (1 - 1e-7)).floor()", "float32", WHOLE),
    "cancels": ("lambda x: x / 7 + 1e4 - 1e4, lambda r, x: x / 7", "float32", WHOLE),
    "casts_down": ("lambda x: (x.float() / 7 + 9).double() - 9, lambda r, x: x / 7", "float64", WHOLE),
    "overflows": ("lambda x: x / 512 * 256, lambda r, x: x * 256 / 512", "float16", [256 * n for n in WHOLE]),
    "other_mask": ("F.dropout, lambda r, x: F.dropout(x)", "float32", WHOLE),
}


class ComparisonTest(CommandCase):
    def replay(self, kernels, code, target="eager"):
        source = OPS + "".join(f"define({name!r}, {kernel})\n" for name, (kernel, _, _) in kernels.items())
        for name, (_, dtype, values) in kernels.items():
            self.case(f"cases/{name}", TRANSPOSED.format(dtype, values) + f"two::{name}(x)", target)
        self.stridefuzz("replay", "cases", "--load", self.write("ops.py", source), code=code)
        return self.summary()["targets"][0]

    def test_a_grossly_wrong_result_never_agrees(self):
        self.replay(WRONG, 1)
        found = {finding["op"].partition("::")[2]: finding for finding in self.findings("new")}
        self.assertEqual({op: finding["kind"] for op, finding in found.items()}, dict.fromkeys(WRONG, "values"))
        for op in ("off_at_every_jump", "other_inf", "tiny", "low_bit", "never_written"):
            self.assertTrue(fails(self.out / found[op]["python"]), op)
        self.assertRegex((self.out / found["never_written"]["case"]).read_text(), "(?s)=0 unwritten\n.*script: full")

    def test_a_right_result_agrees_and_its_excuse_is_counted(self):
        counts = self.replay(RIGHT, 0)
        self.assertEqual((counts["calls"], sum(counts["excused"].values())), (len(RIGHT), len(RIGHT)))

    def test_a_dtype_is_never_hidden(self):
        pairs = [("uint16", "uint32"), ("float8_e4m3fn", "float8_e4m3fnuz"), ("complex32", "complex64")]
        self.replay(
            {a: (f"lambda x: x.to(torch.{a}), lambda r, x: x.to(torch.{b})", "float32", WHOLE) for a, b in pairs}, 1
        )
        self.assertEqual([finding["kind"] for finding in self.findings("new")], ["shape"] * len(pairs))

    def test_dtypes_without_rules_hold_the_numbers_that_pytorch_reads(self):
        # Each kernel is wrong unless it gets these numbers.
        values = [0, 1, 2, 7, 112, 224]
        given = f"torch.tensor({values}).view(3, 2).t()"
        kernel = f"lambda x: torch.ones(()) > 0, lambda r, x: (x.to(torch.cfloat) == {given}).all()"
        dtypes = ["uint16", "uint32", "uint64", "complex32"]
        dtypes += [f"float8_{name}" for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")]
        counts = self.replay({dtype: (kernel, dtype, values) for dtype in dtypes}, 0)
        self.assertEqual((counts["calls"], counts.get("excused", {})), (len(dtypes), {}))

    def test_atens_ops_are_judged_on_such_dtypes_unless_they_have_a_rule(self):
        for dtype in ("uint32", "float8_e4m3fn", "float8_e5m2fnuz"):
            self.case(f"cases/{dtype}", TRANSPOSED.format(dtype, WHOLE) + "t(x); ne.Tensor(x, x)")
        self.stridefuzz("replay", "cases")
        (counts,) = self.summary()["targets"]
        self.assertEqual((counts["calls"], counts["skips"]), (3, {"no rule models this dtype": 3}))

    def test_any_of_many_equal_elements_may_be_the_largest(self):
        source = OPS + "define('last', lambda x: x.argmax(), lambda r, x: 299 - x.flip(0).argmax())\n"
        case = self.case(
            "tied", f"s = storage(bfloat16, 600, values={[3] * 600}); x = input(s, [300], [2]); two::last(x)"
        )
        self.stridefuzz("replay", case, "--load", self.write("ops.py", source))
        self.assertEqual(sum(self.summary()["targets"][0]["excused"].values()), 1)

    def test_a_product_may_underflow_in_only_one_order(self):
        storage = f"s = storage(float16, 128, values={[0.625] * 128})"
        case = self.case("product", f"{storage}; x = input(s, [64], [2]); prod.dim_int(x, 0)")
        self.stridefuzz("replay", case, "--known", "none")
        self.assertEqual(sum(self.summary()["targets"][0]["excused"].values()), 1)

    def test_a_float16_reduction_may_not_lose_an_infinity(self):
        lost = "lambda r, x: r - r if x.dtype == torch.float16 and r.isinf().all() else r"
        self.replay({"masked": (f"lambda x: x.log().amin(), {lost}", "float16", FROM_ZERO)}, 1)

    def test_a_part_of_a_product_may_vanish_where_the_whole_overflows(self):
        source = OPS + "define('product', lambda x: x.prod(), lambda r, x: x[:4].prod() * x[4:].prod())\n"
        cells = [2**-10] * 8 + [1024] * 16
        case = self.case("long", f"s = storage(float16, 24, values={cells}); x = input(s, [12], [2]); two::product(x)")
        self.stridefuzz("replay", case, "--load", self.write("ops.py", source))
        self.assertEqual(sum(self.summary()["targets"][0]["excused"].values()), 1)

    def test_an_out_that_is_wider_than_the_computation_has_its_rounding(self):
        operands = "s = storage(bfloat16, 3037); x = input(s, [31, 7, 7], [98, 14, 2]); "
        operands += "t = storage(float32, 1519); y = input(t, [31, 7, 7], [49, 7, 1]); "
        self.stridefuzz("replay", self.case("wider", operands + "rsqrt.out(x, out=y)"), "--known", "none")
        self.assertEqual(self.summary()["targets"][0]["calls"], 1)

    def test_a_correct_op_agrees_in_an_out_of_any_narrow_dtype(self):
        operands = (
            f"s = storage(bfloat16, 512, values={[i / 64 for i in range(512)]}); x = input(s, [16, 16], [2, 32]); "
        )
        for dtype in ("float16", "complex32", "float8_e4m3fn"):
            out = f"t = storage({dtype}, 256); y = input(t, [16, 16], [16, 1]); "
            for op in ("rsqrt", "sigmoid", "i0"):
                self.case(f"cases/{op}-{dtype}", f"{operands}{out}{op}.out(x, out=y)")
        self.stridefuzz("replay", "cases", "--known", "none")
        self.assertEqual(self.summary()["targets"][0]["calls"], 9)

    def test_terms_at_one_index_may_be_added_in_any_order_of_their_dims(self):
        index = f"t = storage(int64, 64, values={[i * i // 5 % 2 for i in range(64)]}); i = input(t, [8, 8], [1, 8]); "
        values = [(1, -4, 2, 16, -1, 3, -12)[i * i // 3 % 7] for i in range(128)]
        terms = f"u = storage(float8_e5m2, 128, values={values}); v = input(u, [8, 8], [1, 8]); "
        mask = "b = storage(bool, 2, values="
        two_rows = "j = input(t, [8, 8, 1], [1, 8, 1]); w = input(u, [8, 8, 2], [1, 8, 64])"
        calls = {
            "index_put(x, [i], v, True)": ([2], [1]),
            "index_put_(x, [None, i], v, True)": ([3, 2], [2, 1]),
            "w = input(u, [8, 8, 2], [1, 8, 64]); index_put_(x, [i], w, True)": ([2, 2], [2, 1]),
            "w = input(u, [8, 8, 2], [1, 8, 64]); index_put_(x, [i, None, i], w, True)": ([2, 2, 2], [4, 2, 1]),
            f"{mask}[0, 1]); m = input(b, [1, 2], [2, 1]); index_put(x, [m, i], v, True)": ([1, 2, 2], [4, 2, 1]),
            f"{mask}[1, 1]); m = input(b, [2], [1]); {two_rows}; index_put(x, [j, m], w, True)": ([2, 2], [2, 1]),
            "w = input(u, [8], [1]); index_put(x, [i], w, True)": ([2], [1]),
        }
        for number, (call, (sizes, strides)) in enumerate(calls.items()):
            total = f"s = storage(float8_e5m2, 8); x = input(s, {sizes}, {strides}); "
            self.case(f"cases/{number}", total + index + terms + call)
        self.stridefuzz("replay", "cases", "--known", "none")
        self.assertEqual(sum(self.summary()["targets"][0]["excused"].values()), len(calls))

    def test_no_order_excuses_a_term_that_is_lost(self):
        source = """import torch

def put(x, index, source, accumulate=False):
    kept = None if index.is_contiguous() else -1
    return x.index_add(0, index.flatten()[:kept], source.flatten()[:kept])

library = torch.library.Library("aten", "IMPL")
library.impl("put", put, "CPU")
"""
        operands = (
            "s = storage(bfloat16, 1); x = input(s, [1], [1]); t = storage(int64, 6, values=[0, 0, 0, 0, 0, 0]); "
        )
        operands += "i = input(t, [2, 3], [1, 2]); u = storage(bfloat16, 6); v = input(u, [2, 3], [1, 2]); "
        case = self.case("lost", operands + "put(x, i, v, True)")
        self.stridefuzz("replay", case, "--load", self.write("ops.py", source), code=1)
        self.assertEqual([each["kind"] for each in self.summary()["findings"]], ["values"])

    def test_a_twin_that_reads_beyond_an_operand_is_invalid_even_if_it_gives_nan(self):
        """Eight rows have 28 distances, and the op does not check that it has got them all."""
        operands = "s = storage(float32, 64); x = input(s, [8, 8], [8, 1]); d = input(s, [8], [1], 3); "
        operands += "t = storage(float32, 28); g = input(t, [28], [1]); "
        self.stridefuzz("replay", self.case("short", operands + "_pdist_backward(g, x, 0.25, d)"), code=3)
        self.assertEqual(self.summary()["findings"], [])

    def test_an_op_that_is_declared_to_give_undefined_values_may_leave_them_unwritten(self):
        strided = TRANSPOSED.format("float32", WHOLE)
        lengths = "s = storage(float32, 24); x = input(s, [4, 2, 3], [6, 3, 1]); "
        targets = "t = storage(int64, 4, values=[1, 2, 1, 1]); y = input(t, [2, 2], [1, 2]); "
        self.case("cases/empty", strided + "empty.out([2, 3], out=x)")
        self.case("cases/loss", lengths + targets + "_ctc_loss(x, y, [4, 2], [2, 1])")
        self.stridefuzz("replay", "cases", "--known", "none")
        self.assertIn("uninitialised", "".join(self.summary()["targets"][0]["excused"]))

    def test_calls_go_on_after_one_that_needed_its_envelope(self):
        source = OPS + f"define('jump', {RIGHT['below_a_jump'][0]})\n"
        case = self.case(
            "chain", TRANSPOSED.format("float32", WHOLE) + "y = two::jump(x); z = t(y); add_(z, 1); sin(y)"
        )
        self.stridefuzz("replay", case, "--load", self.write("ops.py", source))
        (counts,) = self.summary()["targets"]
        self.assertEqual((counts["calls"], counts["skipped"], sum(counts["excused"].values())), (4, 0, 1))


class DeclaredNeedsTest(CommandCase):
    def replay(self, tags, body, code, target="eager"):
        tagged = f"define('op', lambda x: x + 1, lambda r, x: r * 0, tags=[{tags}])\n"
        fake = "torch.library.register_fake('two::op', lambda x: x.new_empty(x.shape))\n"
        case = self.case("tagged", body + "two::op(x)", target)
        self.stridefuzz("replay", case, "--load", self.write("ops.py", OPS + tagged + fake), code=code)
        return self.summary()["targets"][0]

    def test_only_needs_contiguous_strides_makes_other_layouts_invalid(self):
        strided = TRANSPOSED.format("float32", WHOLE)
        counts = self.replay("torch.Tag.needs_contiguous_strides", strided + "y = contiguous(x); two::op(y); ", 3)
        self.assertEqual(counts["skips"], {"the op is tagged as needing contiguous operands": 1})
        self.replay("torch.Tag.needs_contiguous_strides, torch.Tag.needs_exact_strides", strided, 1)

    @slow
    def test_inductor_must_make_such_operands_contiguous(self):
        counts = self.replay("torch.Tag.needs_contiguous_strides", TRANSPOSED.format("float32", WHOLE), 0, "inductor")
        self.assertEqual((counts["calls"], counts["skipped"]), (1, 0))


# Its backward pass gives `change` of the right gradient.
BACKEND = """import torch

def backend(graph, examples):
    class Through(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda context, gradient: change(gradient))
    return lambda *inputs: graph(*map(Through.apply, inputs))

torch._dynamo.register_backend(backend, name="changed")
"""


class TrainingTest(CommandCase):
    def replay(self, change, code):
        body = "backward: contiguous; " + TRANSPOSED.format("float32", [2, 1, 2, 3, 1, 4]) + "max.dim(x, 1)"
        library = self.write("backend.py", f"{BACKEND}change = lambda g: {change}\n")
        return self.stridefuzz("replay", self.case("trained", body, "compile:changed"), "--load", library, code=code)[0]

    @slow
    def test_a_tie_excuses_only_its_own_gradients_and_only_if_plain_values_agree(self):
        self.replay("g", 0)
        self.assertEqual(self.summary()["targets"][0]["calls"], 1)
        self.replay("g * torch.tensor([[1], [2]])", 1)
        self.assertIn("plain values differ too", self.replay("g[:, [1, 0, 2]]", 1))

"""`check` holds a kernel to the contract that its sample shows, and to its reference."""

import ctypes
import itertools
import sys
import unittest

import torch
import torch.nn.functional as F
from check_test import ROOT, reproducer_in
from command_case import slow

from stridefuzz import CannotJudge, Divergence, check

sys.path.insert(0, str(ROOT / "bench"))

from wrong_kernels import KERNELS, Layer, X, cubed_with  # noqa: E402

# Minimizing these takes many seconds.
SLOW = ("first block only", "wrong at full size")


def scale_floats(x, scales):
    """Native code for float32 alone, which trusts that it has one scale for every two columns."""
    x, scales = x.contiguous(), scales.contiguous()
    y = torch.empty_like(x)
    source, factors, target = (ctypes.cast(t.data_ptr(), ctypes.POINTER(ctypes.c_float)) for t in (x, scales, y))
    for i in range(x.numel()):
        target[i] = source[i] * factors[i % x.shape[-1] // 2]
    return y


class WrongKernelsTest(unittest.TestCase):
    def fail_each(self, names):
        for name in names:
            kernel, sample, target, kind = KERNELS[name]
            with self.subTest(name):
                with self.assertRaises(Divergence) as caught:
                    check(kernel, (sample,), targets=target)
                self.assertEqual(caught.exception.finding["kind"], kind, caught.exception)

    def test_each_fails(self):
        self.fail_each(name for name in KERNELS if name not in SLOW)

    @slow
    def test_those_that_need_large_tensors_fail(self):
        self.fail_each(SLOW)

    def test_the_reproducer_of_far_rows_and_that_of_a_module_stand_alone(self):
        for name in ("offsets in int32", "layout of a parameter"):
            kernel = KERNELS[name][0]
            with self.subTest(name), self.assertRaises(Divergence) as caught:
                check(kernel, (X,), targets="eager")
            with self.assertRaises(AssertionError):
                exec(reproducer_in(caught.exception), {"torch": torch, "module": kernel, "offsets_in_int32": kernel})

    def test_a_kernel_that_copies_its_whole_storage_is_skipped_on_far_rows(self):
        def doubled(x):
            x.untyped_storage().clone()
            return 2 * x

        (target,) = check(doubled, (X,), targets="eager")["targets"]
        self.assertIn("over the memory budget", target["skips"])

    def test_raising_on_an_empty_tensor_fails_only_if_a_fake_kernel_takes_it(self):
        def rows_of(x: torch.Tensor) -> torch.Tensor:
            return x.reshape(-1, x.shape[-1]).clone(memory_format=torch.contiguous_format).view(x.shape)

        op = torch.library.custom_op("contract::rows_of", rows_of, mutates_args=())
        check(op, (X,), targets="eager")
        op.register_fake(lambda x: x.new_empty(x.shape))
        self.assertRaisesRegex(Divergence, "refuses.*0 elements", check, op, (X,), targets="eager")
        check(op, (X,), targets="eager", may_refuse=True)

    def test_a_kernel_with_a_state_of_its_own_is_no_pass(self):
        calls = itertools.count(1)
        self.assertRaisesRegex(CannotJudge, "called again", check, lambda x: x * next(calls), (X,))


class RightKernelsTest(unittest.TestCase):
    def test_native_code_gets_only_its_own_dtype_and_sizes_that_fit(self):
        summary = check(scale_floats, (X, torch.arange(4.0)), runs=60)
        self.assertEqual(set(summary["not_judged"]), {"fake", "autograd"})
        self.assertRegex(summary["notes"][0], r"sizes \[8, 4\] stay")

    def test_a_raw_write_is_noticed_though_the_answer_is_there_already(self):
        def negate(x, into):
            into.numpy()[...] = -x.numpy()

        check(negate, (X, -X), targets="eager", runs=30)

    def test_only_what_mutates_names_may_be_written(self):
        def add_and_spoil(x, y):
            return x.add_(y.mul_(2))

        check(add_and_spoil, (X, X), mutates=[0, "y"], runs=10)
        self.assertRaisesRegex(Divergence, "y is written", check, add_and_spoil, (X, X), mutates=["x"])
        self.assertRaisesRegex(ValueError, "'x', 'y'.*'z'", check, add_and_spoil, (X, X), mutates=["z"])

    def test_sizes_and_layouts_that_a_kernel_insists_on_are_learnt(self):
        def in_tiles(x, column_major):
            torch._check(x.shape[-1] % 64 == 0 and column_major.stride(0) == 1)
            return x @ column_major

        (eager,) = check(in_tiles, (torch.randn(40, 256), torch.randn(5, 256).t()), targets="eager")["targets"]
        self.assertGreater(eager["calls"], 40)

    def test_a_modules_state_is_restored(self):
        layer = Layer(lambda x, weight: x @ weight.t())
        self.assertFalse(check(layer, (X,), runs=20)["not_judged"])
        check(torch.nn.BatchNorm1d(8), (X,), targets="eager", runs=20)

    def test_right_gradients_pass(self):
        check(cubed_with(lambda g, x: 3 * g * x * x), (X,), targets="autograd")
        check(lambda x: x + (x.round() - x).detach(), (X,), targets="autograd")


class ReferenceTest(unittest.TestCase):
    def test_it_shows_what_is_wrong_on_every_layout(self):
        def coarse(x):
            return F.gelu(x, approximate="tanh")

        with self.assertRaises(Divergence) as caught:
            check(coarse, (X,), reference=F.gelu, targets="eager")
        with self.assertRaises(AssertionError):
            exec(reproducer_in(caught.exception), {"torch": torch, "coarse": coarse, "reference": F.gelu})
        check(coarse, (X,), reference=F.gelu, atol=1e-3, rtol=2e-2, targets="eager")

    def test_it_gives_the_gradients(self):
        through = cubed_with(lambda g, x: g)
        check(through, (X,), reference=lambda x: x + (x.double() ** 3 - x).detach(), targets="autograd")
        self.assertRaises(Divergence, check, through, (X,), reference=lambda x: x**3, targets="autograd")

    def test_it_sees_a_modules_parameters_as_the_module_does(self):
        layer = torch.nn.Linear(8, 5)
        weight, bias = layer.weight, layer.bias
        for reference in (lambda x: x @ layer.weight.t() + layer.bias, lambda x: x @ weight.t() + bias):
            check(layer, (X,), reference=reference, targets="eager", runs=20)

    def test_one_that_fails_or_gives_other_results_is_named(self):
        self.assertRaisesRegex(CannotJudge, "reference fails", check, torch.sin, (X,), reference=lambda x: 1 / 0)
        self.assertRaisesRegex(CannotJudge, "2 results", check, torch.sin, (X,), reference=lambda x: (x, x))
        self.assertRaisesRegex(ValueError, "an atol", check, torch.sin, (X,), atol=-1)

"""stridefuzz.check, called as a test suite calls it."""

import ctypes
import os
import runpy
import sys
import textwrap
import unittest
from pathlib import Path

import torch
import torch.nn.functional as F

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "python"))

from stridefuzz import CannotJudge, Divergence, check  # noqa: E402

KEPT = runpy.run_path(str(ROOT / "bench/custom_ops/ops.py"))
X = torch.arange(6.0).view(2, 3)


def first_cells(x):
    return KEPT["cells"](x)[: x.numel()].view(x.shape)


def reproducer_in(error):
    return textwrap.dedent(str(error).partition("\n\n")[2].partition("\nthe storage of ")[0])


class OperatorTest(unittest.TestCase):
    def test_each_planted_bug_is_raised_with_a_short_reproducer_that_fails(self):
        for name, target in [
            ("assumes_contiguous", "eager"),
            ("ignores_offset", "eager"),
            ("assumes_dense_last_dim", "eager"),
            ("writes_input", "eager"),
            ("writes_out_densely", "eager"),
            ("wrong_fake_strides", "fake"),
            ("backward_assumes_contiguous", "autograd"),
        ]:
            with self.subTest(name), self.assertRaises(Divergence) as caught:
                check(getattr(torch.ops.pyops, name), (X,), {"out": X.clone()} if "_out_" in name else {})
            self.assertEqual(caught.exception.finding["target"], target)
            self.assertRegex(str(caught.exception), r"the storage of s.*\n +cell +0 +1")
            reproducer = reproducer_in(caught.exception)
            self.assertLessEqual(len(reproducer.splitlines()), 12)
            with self.assertRaises(AssertionError):
                exec(reproducer, {"torch": torch})
            right = {"writes_out_densely": "right_out"}.get(name, "right_backward")
            if name != "assumes_dense_last_dim":
                exec(reproducer.replace(name, right), {"torch": torch})

    def test_a_correct_op_passes_on_three_targets_and_the_same_way_twice(self):
        first, second = (check(torch.ops.pyops.right_backward.default, (X,)) for _ in range(2))
        self.assertEqual([target["name"] for target in first["targets"]], ["eager", "fake", "autograd"])
        self.assertTrue(all(target["calls"] > 20 for target in first["targets"]))
        self.assertEqual(*([target["ops"] for target in summary["targets"]] for summary in (first, second)))
        other = check(torch.ops.pyops.right_backward, (X,), seed=1)
        self.assertNotEqual(first["targets"][0]["ops"], other["targets"][0]["ops"])

    def test_a_missing_gradient_is_passed_over_unless_it_is_asked_for(self):
        self.assertEqual(set(check(torch.ops.pyops.right_double, (X,))["not_judged"]), {"autograd"})
        with self.assertRaisesRegex(CannotJudge, "not judged on autograd: .*no backward pass"):
            check(torch.ops.pyops.right_double, (X,), targets="autograd")

    def test_a_custom_op_with_other_arguments_and_atens_own_ops(self):
        @torch.library.custom_op("checked::shift", mutates_args=())
        def shift(x: torch.Tensor, by: list[int], mode: str) -> torch.Tensor:
            torch._check(mode == "it's" and by == [7, 11])
            return first_cells(x) + 1

        with self.assertRaisesRegex(Divergence, r"shift.default\(x, \[7, 11\], \"it's\"\)"):
            check(shift, (X, [7, 11]), {"mode": "it's"})
        check(torch.ops.aten.cumsum, (X, 1), targets="eager")
        check(torch.ops.aten.flip, (X, [0]), targets="eager")


class CallableTest(unittest.TestCase):
    def test_a_closure_is_called_as_its_author_writes_it(self):
        offset = torch.ones(())

        def scale(parts, *, by):
            return {"sum": parts["a"] + by * first_cells(parts["b"]) + offset}

        with self.assertRaises(Divergence) as caught:
            check(scale, ({"a": X, "b": X},), {"by": 3})
        self.assertIn("scale({'a': tensor0, 'b': tensor1}, by=3)", str(caught.exception))
        with self.assertRaises(AssertionError):
            exec(reproducer_in(caught.exception), {"torch": torch, "scale": scale})

    def test_correct_callables_pass(self):
        layer = torch.nn.Linear(700, 5)
        for name, function, args in [
            ("a view", lambda x: x.t()[1:], (X,)),
            ("in place", lambda x, y: x.add_(y), (X, X)),
            ("several results", lambda x: (x.sum(0), x.amax(), x.numel()), (X,)),
            ("random", lambda x: F.dropout(x, 0.5), (X,)),
            ("a layer of a fixed width", layer, (torch.randn(64, 700),)),
            ("indices", F.embedding, (torch.tensor([[1, 0], [1, 1]]), X)),
        ]:
            with self.subTest(name):
                self.assertGreater(check(function, args)["targets"][0]["calls"], 100)

    def test_a_segfault_on_one_layout_is_a_divergence_and_on_all_is_no_pass(self):
        with self.assertRaisesRegex(Divergence, "crash.*SIGSEGV"):
            check(lambda x: x + 1 if x.is_contiguous() else ctypes.string_at(0), (X,))
        with self.assertRaisesRegex(CannotJudge, "SIGSEGV"):
            check(lambda x: ctypes.string_at(0), (X,))

    def test_a_refusal_of_a_layout_fails_unless_it_is_allowed(self):
        def picky(x):
            torch._check(x.stride(-1) == 1)
            return x + 1

        with self.assertRaisesRegex(Divergence, "may_refuse=True"):
            check(picky, (X,))
        self.assertGreater(check(picky, (X,), may_refuse=True)["targets"][0]["skipped"], 50)
        with self.assertRaisesRegex(CannotJudge, "no non-contiguous call"):
            check(lambda x: x + 1 if x.is_contiguous() else 1 / 0, (X,), may_refuse=True, targets="eager")

    def test_a_dtype_that_aten_takes_only_in_some_layouts_is_not_held_against_its_caller(self):
        def strided_path_is_missing(x, y):
            if not y.is_contiguous():
                raise NotImplementedError("no kernel for this layout")
            return x * y

        operands = (X.to(torch.float8_e5m2),) * 2
        (eager,) = check(lambda x, y: x * y, operands, targets="eager")["targets"]
        self.assertRegex(" ".join(eager["skips"]), "it calls aten::mul.Tensor, which PyTorch does not implement")
        self.assertRaises(Divergence, check, strided_path_is_missing, operands, targets="eager")

    def test_only_layouts_keeps_the_sizes_and_dtypes(self):
        def unchecked(x):
            return x + 1 if (x.shape, x.dtype) == (X.shape, X.dtype) else x + x.is_contiguous()

        self.assertRaises(Divergence, check, unchecked, (X,))
        check(unchecked, (X,), only_layouts=True)
        self.assertRaises(Divergence, check, first_cells, (X,), only_layouts=True)

    def test_the_callers_tensors_and_state_stay_and_its_modes_do_not_count(self):
        def state():
            return (
                *(torch.get_rng_state().tolist(), torch.get_num_threads(), dict(os.environ), os.getcwd()),
                *(len(torch._C._dispatch_get_all_op_names()), torch.is_grad_enabled(), os.listdir("/proc/self/fd")),
            )

        check(torch.sin, (X,), runs=1)
        torch.set_num_threads(2)
        (torch.ones(1 << 20) * 2).sum()  # starts the threads that a fork does not get
        x = X.clone().requires_grad_()
        with torch.no_grad():
            before = state()
            check(lambda x: x.mul_(torch.rand(())), (x,))
            self.assertFalse(check(torch.sin, (x,))["not_judged"])
            self.assertEqual(state(), before)
        self.assertEqual((x.tolist(), x._version, x.grad), (X.tolist(), 0, None))

    def test_bad_input_is_named(self):
        for error, words, call in [
            (TypeError, "as a tuple", lambda: check(torch.sin, X)),
            (TypeError, "or a callable", lambda: check("sin", (X,))),
            (ValueError, "one tensor", lambda: check(abs, (3,))),
            (ValueError, "with values", lambda: check(torch.sin, (X.to("meta"),))),
            (ValueError, "not both", lambda: check(torch.sin, (X,), runs=1, seconds=1)),
            (CannotJudge, "did you mean 'eager'", lambda: check(torch.sin, (X,), targets=["eagre"])),
            (CannotJudge, "ZeroDivisionError", lambda: check(lambda x: 1 / 0, (X,))),
            (CannotJudge, "no call", lambda: check(torch.sin, (X,), runs=0)),
        ]:
            with self.subTest(words):
                self.assertRaisesRegex(error, words, call)

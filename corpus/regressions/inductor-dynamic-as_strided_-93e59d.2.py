# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-dynamic-as_strided_-93e59d
# the process ends with SIGSEGV
import faulthandler
import math

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)


def is_inside_storage(t):
    last = t.storage_offset() + sum((n - 1) * s for n, s in zip(t.shape, t.stride()))
    if min(t.shape, default=0) < 0 or math.prod(t.shape) != t.numel():
        return False
    return t.numel() == 0 or (last + 1) * t.element_size() <= t.untyped_storage().nbytes()


# torch.compile with dynamic shapes: for all sizes, or for those that are marked.
from typing import Any

import torch._dynamo

BACKEND: Any = "inductor"


def prepare(f: Any, marked: bool = False) -> Any:
    compiled: Any = torch.compile(f, backend=BACKEND, fullgraph=True, dynamic=None if marked else True)

    def run(*inputs: torch.Tensor) -> Any:
        for x in inputs if marked else ():
            torch._dynamo.mark_dynamic(x, [dim for dim, size in enumerate(x.shape) if size > 1])
        return compiled(*inputs)

    return run


def f(x):
    y = aten.as_strided_.default(x, [2], [1])
    y2 = aten.clone.default(y)
    return y2


prepared = prepare(f)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 4], [4, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [8], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 5], [5, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 40)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [10], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 1], [1, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [8], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 0], [1, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [8], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)


def f(x):
    y = aten.as_strided_.default(x, [2], [1])
    y2 = aten.clone.default(y)
    return y2


prepared = prepare(f, marked=True)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 4], [4, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [8], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 5], [5, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 40)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [10], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 1], [1, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [8], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 0], [1, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [8], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 2])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)

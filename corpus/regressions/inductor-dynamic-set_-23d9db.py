# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-dynamic-set_-23d9db
# the program is refused: set_storage_offset() called on tensor with symbolic shape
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
    y = aten.transpose_.default(x, 0, 0)
    aten.set_.default(y)
    return []


prepared = prepare(f)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
s = torch.tensor([1, 2, 3], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 12)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0), [1, 2, 3])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)


def f(x):
    y = aten.transpose_.default(x, 0, 0)
    aten.set_.default(y)
    return []


prepared = prepare(f, marked=True)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
s = torch.tensor([1, 2, 3], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 12)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0), [1, 2, 3])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0], [1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)

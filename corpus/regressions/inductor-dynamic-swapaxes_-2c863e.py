# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-dynamic-swapaxes_-2c863e
# the program is refused: AssertionError: Guard failed on the same frame it was created. This is a bug - please create an issue.Guard fail reason: 1/0: x.stride()[1] == x.size()[0] # (unknown source x.stride()[1], please file a bug)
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
    aten.swapaxes_.default(x, 1, 0)
    return []


prepared = prepare(f)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 16)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 3, 2, 4])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3, 3], [3, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 36)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [9], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9])
expect("sizes of x", list(x.shape), [3, 3])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 4, 7, 2, 5, 8, 3, 6, 9])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1, 1], [1, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 16)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [1, 1])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0, 0], [1, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 16)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [0, 0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)


def f(x):
    aten.swapaxes_.default(x, 1, 0)
    return []


prepared = prepare(f, marked=True)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 16)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 3, 2, 4])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3, 3], [3, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 36)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [9], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9])
expect("sizes of x", list(x.shape), [3, 3])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 4, 7, 2, 5, 8, 3, 6, 9])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1, 1], [1, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 16)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [1, 1])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0, 0], [1, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 16)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [0, 0])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# aot-eager-view_copy.out-4cd3a9
# the program is refused: ValueError: Cannot view a tensor with shape torch.Size([4, 2, 2]) and strides (0, 0, 1) as a tensor with shape (16,)!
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


# torch.compile. With fullgraph, nothing falls back to eager unnoticed.
from typing import Any


def prepare(f: Any) -> Any:
    return torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=False)


def f(x, x2):
    aten.view_copy.out(x, [16], out=x2)
    return []


prepared = prepare(f)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [4, 2, 2], [0, 0, 1], 0)
s2 = torch.tensor([17, -18], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
results = prepared(x, x2)
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [4, 2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("bytes in s2", s2.untyped_storage().nbytes(), 64)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [16], [1], 0), [1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2])
expect("sizes of x2", list(x2.shape), [16])
expect("dtype of x2", x2.dtype, torch.float32)
expect("x2 lies inside its storage", is_inside_storage(x2), True)
expect_values("values of x2", x2, [1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2])
expect("x2 shares the storage of s", x2.untyped_storage()._cdata == s.untyped_storage()._cdata, False)
expect("x2 shares the storage of s2", x2.untyped_storage()._cdata == s2.untyped_storage()._cdata, True)

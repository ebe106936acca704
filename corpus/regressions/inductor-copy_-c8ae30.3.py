# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-copy_-c8ae30
# an input has sizes=[2] strides=[1] offset=0; expected sizes=[2, 2] strides=[1, 2] offset=0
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
    return torch.compile(f, backend="inductor", fullgraph=True, dynamic=False)


def f(x, x2):
    y = aten.add_.Scalar(x, 1)
    aten.t_.default(x2)
    return y


prepared = prepare(f)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
s2 = torch.tensor([17, -18, 19, -20], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2, 2], [2, 1], 0)
results = [prepared(x, x2)]
expect("bytes in s", s.untyped_storage().nbytes(), 8)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [2, 3])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [2, 3])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("bytes in s2", s2.untyped_storage().nbytes(), 16)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [4], [1], 0), [17, -18, 19, -20])
expect("sizes of x2", list(x2.shape), [2, 2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("x2 lies inside its storage", is_inside_storage(x2), True)
expect_values("values of x2", x2, [17, 19, -18, -20])
expect("x2 shares the storage of s", x2.untyped_storage()._cdata == s.untyped_storage()._cdata, False)
expect("x2 shares the storage of s2", x2.untyped_storage()._cdata == s2.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [2, 3])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("results[0] shares the storage of s2", results[0].untyped_storage()._cdata == s2.untyped_storage()._cdata, False)

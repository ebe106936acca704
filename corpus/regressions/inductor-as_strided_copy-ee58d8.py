# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-as_strided_copy-ee58d8
# element 1 of the result is 2; expected 5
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


def f(x):
    y = aten.clone.default(x, memory_format=torch.channels_last)
    y2 = aten.as_strided_copy.default(y, [2], [1])
    return y2


prepared = prepare(f)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2, 2, 2], [8, 4, 2, 1], 0)
results = [prepared(x)]
expect("bytes in s", s.untyped_storage().nbytes(), 64)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [16], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16])
expect("sizes of x", list(x.shape), [2, 2, 2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1, 5])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)

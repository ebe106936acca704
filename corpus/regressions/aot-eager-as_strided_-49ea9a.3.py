# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# aot-eager-as_strided_-49ea9a
# the program is refused: as_strided_scatter: sizes [2], strides [1], storage offset 1 and itemsize 4 requiring a storage size of 12 are out of bounds for storage of size 8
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


def f(x):
    y = aten.as_strided_.default(x, [2], [1], 1)
    aten.add_.Scalar(y, 1)
    return []


prepared = prepare(f)
s = torch.tensor([1, 2, 3], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 1)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 12)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0), [1, 3, 4])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [3, 4])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# export-as_strided_-7e245c
# the program is refused: setStorage: sizes [2], strides [1], storage offset 0, and itemsize 4 requiring a storage size of 8 are out of bounds for storage of size 4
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


# The exported program, lowered to core ATen.
from typing import Any


def prepare(f: Any) -> Any:
    class Module(torch.nn.Module):
        def forward(self, *inputs: torch.Tensor) -> Any:
            return f(*inputs)

    return lambda *inputs: torch.export.export(Module(), inputs).run_decompositions().module()(*inputs)


def f(x):
    y = aten.alias.default(x)
    aten.as_strided_.default(y, [2], [1])
    return []


prepared = prepare(f)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [], [], 0)
results = prepared(x)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1])

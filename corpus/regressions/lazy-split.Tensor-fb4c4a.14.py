# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# lazy-split.Tensor-fb4c4a
# the program is refused: Input tensor is not a lazy tensor: CPUFloatType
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


# Importing torch replaces many of libtorch's meta kernels with Python ones. This puts them back.

torch._meta_registrations._meta_lib_dont_use_me_use_register_meta._destroy()


# The TorchScript back end of lazy tensors.
import torch._lazy.ts_backend

torch._lazy.ts_backend.init()
DEVICE = "lazy"


# The inputs go to the device, and they and the results come back.
from typing import Any

from torch.utils._pytree import tree_map

DEVICE: Any  # from the recipe before this one


def prepare(f: Any) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        moved = [x.to(DEVICE) for x in inputs]  # noqa: F821
        results = tree_map(lambda result: result.cpu(), f(*moved))
        for x, there in zip(inputs, moved):
            x.copy_(there.cpu())
        return results

    return run


def f(x, x2):
    _, y, *_ = aten.split_copy.Tensor(x, 1)
    y2 = aten.as_strided.default(x2, [0], [0], 0)
    aten.narrow_copy.out(y, 0, 0, 0, out=y2)
    return []


prepared = prepare(f)
s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
s2 = torch.tensor([], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [0], [1], 0)
results = prepared(x, x2)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [1, 2])
expect("sizes of x2", list(x2.shape), [0])
expect("dtype of x2", x2.dtype, torch.float32)
expect("x2 lies inside its storage", is_inside_storage(x2), True)

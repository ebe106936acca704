# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# xla-any-72abfe
# the program is refused: IntArrayRef contains an int that cannot be represented as a SymInt: -9223372036854775808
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


# torch_xla, on its CPU device unless PJRT_DEVICE names another.
import os

import torch_xla.core.xla_model

os.environ.setdefault("PJRT_DEVICE", "CPU")
DEVICE = torch_xla.core.xla_model.xla_device()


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


def f(x):
    y = aten.as_strided.default(x, [9223372036854775807], [0], 0)
    y2 = aten.alias.default(y)
    return y2


prepared = prepare(f)
s = torch.tensor([1], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0)
results = [prepared(x)]
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [1])
expect("dtype of x", x.dtype, torch.float32)
expect("sizes of results[0]", list(results[0].shape), [9223372036854775807])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)

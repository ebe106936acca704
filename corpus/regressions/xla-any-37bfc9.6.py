# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# xla-add_.Tensor-f47aff
# the program is refused: Error while lowering: [] aten::as_strided, xla_shape=f32[0]{0}, dynamic_dims: (), size=(0), stride=(1), storage_offset=1 Error: Check failed: storage_offset + slice_size <= input_element_count (1 vs. 0)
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


def f(x, x2):
    y = aten.as_strided.default(x2, [0], [1], 1)
    y2 = aten.add_.Tensor(x, y)
    return y2


prepared = prepare(f)
s = torch.tensor([], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0], [1], 0)
s2 = torch.tensor([], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [0], [1], 0)
results = [prepared(x, x2)]
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("sizes of x2", list(x2.shape), [0])
expect("dtype of x2", x2.dtype, torch.float32)
expect("sizes of results[0]", list(results[0].shape), [0])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)

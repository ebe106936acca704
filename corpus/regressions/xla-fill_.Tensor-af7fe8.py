# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# xla-fill_.Tensor-af7fe8
# the program is refused: value cannot be converted to type float without overflow
import faulthandler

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
    aten.fill_.Tensor(x, x2)
    return []


prepared = prepare(f)
s = torch.tensor([1], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [], [], 0)
s2 = torch.tensor([17+117j], dtype=torch.complex64)
x2 = tensor_over(s2.untyped_storage(), torch.complex64, [], [], 0)
results = prepared(x, x2)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [17])
expect("sizes of x", list(x.shape), [])
expect("dtype of x", x.dtype, torch.float32)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.complex64, [1], [1], 0), [17+117j])
expect("sizes of x2", list(x2.shape), [])
expect("dtype of x2", x2.dtype, torch.complex64)

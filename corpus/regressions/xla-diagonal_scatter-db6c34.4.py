# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# xla-diagonal_scatter-db6c34
# the program is refused: Error while lowering: [] xla::diagonal_view_update, xla_shape=f32[2,2]{1,0}, dynamic_dims: (), offset=2, dim1=0, dim2=1 XLA builder error: INVALID_ARGUMENT: Reshape operation has mismatched element counts: from=6 (f32[6]) to=4 (f32[2,2]).: Frames:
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


def f(x):
    y = aten.linalg_diagonal.default(x, offset=2, dim1=0, dim2=1)
    aten.add_.Scalar(y, 1)
    return []


prepared = prepare(f)
s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2], [2, 1], 0)
results = prepared(x)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.float32)

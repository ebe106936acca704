# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# xla-any-1973db
# the program is accepted; expected a refusal (overlaps-input-partly)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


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
    y = aten.as_strided.default(x, [2], [1], 1)
    y2 = aten.as_strided.default(x, [2], [1], 0)
    y3 = aten.add_.Tensor(y, y2)
    return y3


prepared = prepare(f)
s = torch.tensor([1, 2, 3], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0)
try:
    results = [prepared(x)]
except Exception:
    pass
else:
    raise SystemExit(f"accepted, with sizes {[list(r.shape) for r in results]}; expected a refusal (overlaps-input-partly)")

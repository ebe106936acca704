# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# lazy-ones_like-dc658d
# the program is refused: The operator aten::as_strided appears to be a view operator, but it has no implementation for the backend "lazy:0". View operators don't support falling back to run on the eager, since the tensor's storage cannot be shared across devices.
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


def f(x):
    _, _, y, *_ = aten.unbind_copy.int(x)
    y2 = aten.ones_like.default(y)
    return y2


prepared = prepare(f)
s = torch.tensor([1, 2, 3], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0)
results = [prepared(x)]
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0), [1, 2, 3])
expect("sizes of x", list(x.shape), [3])
expect("dtype of x", x.dtype, torch.float32)
expect("sizes of results[0]", list(results[0].shape), [])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [1])

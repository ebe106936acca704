# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# lazy-new_empty_strided-7e245c
# the program is refused: Can't detach views in-place. Use detach() instead. If you are using DistributedDataParallel (DDP) for training, and gradient_as_bucket_view is set as True, gradients are views of DDP buckets, and hence detach_() cannot be called on these gradients. To fix this error, please refer to the Optimizer.zero_grad() function in torch/optim/optimizer.py as the solution.
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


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


def f():
    y = aten.empty_strided.default([2], [1], device=DEVICE)
    aten.detach_.default(y)
    return []


prepared = prepare(f)
results = prepared()

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# lazy-view_as_complex-63ef54
# the program is accepted; expected a refusal (last-stride-is-not-1)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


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


def f(x):
    y = aten.as_strided.default(x, [2], [0], 0)
    y2 = aten.view_as_complex.default(y)
    return y2


prepared = prepare(f)
s = torch.tensor([1], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0)
try:
    results = [prepared(x)]
except Exception:
    pass
else:
    raise SystemExit(f"accepted, with sizes {[list(r.shape) for r in results]}; expected a refusal (last-stride-is-not-1)")

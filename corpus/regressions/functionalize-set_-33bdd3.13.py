# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# functionalize-set_-33bdd3
# the program is refused: Dimension out of range (expected to be in range of [-1, 0], but got 1)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# Importing torch replaces many of libtorch's meta kernels with Python ones. This puts them back.

torch._meta_registrations._meta_lib_dont_use_me_use_register_meta._destroy()


# Functionalization as libtorch does it. torch.func.functionalize differs where a tensor has lazy bits.
from typing import Any

from torch.utils._pytree import tree_map


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    if not torch._is_functional_tensor(tensor):
        return tensor
    torch._sync(tensor)  # type: ignore[attr-defined, no-untyped-call]
    return torch._from_functional_tensor(tensor)


def prepare(f: Any) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        wrapped = [torch._to_functional_tensor(x) for x in inputs]
        torch._enable_functionalization(reapply_views=True)
        try:
            results = f(*wrapped)
        finally:
            torch._disable_functionalization()
        results = tree_map(unwrapped, results)
        for x, now in zip(inputs, map(unwrapped, wrapped)):
            if now is not x:
                x.copy_(now)
        return results

    return run


def f():
    y = aten.empty.memory_format([2, 2])
    y2 = aten.swapdims_.default(y, 1, 1)
    aten.set_.default(y2)
    return []


prepared = prepare(f)
results = prepared()

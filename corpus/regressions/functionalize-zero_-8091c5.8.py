# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# functionalize-copy_-cd3d99
# the program is refused: cannot allocate 8589934592 bytes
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


def f(x):
    aten.copy_.default(x, x)
    return []


prepared = prepare(f)
s = torch.tensor([1], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2147483648], [0], 0)
results = prepared(x)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [2147483648])
expect("dtype of x", x.dtype, torch.float32)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# functionalize-imag-e511ca
# the program is refused: view_as_real doesn't work on unresolved conjugated tensors.  To resolve the conjugate tensor so you can view it as real, use self.resolve_conj(); however, be warned that the resulting tensor will NOT alias the original.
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
    y = aten.add_.Scalar(x, 1)
    y2 = aten.imag.default(y)
    return y2


prepared = prepare(f)
s = torch.tensor([1+101j, 2+102j], dtype=torch.complex64)
x = tensor_over(s.untyped_storage(), torch.complex64, [2], [1], 0)
torch._C._set_conj(x, True)
results = [prepared(x)]
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.complex64, [2], [1], 0), [2+101j, 3+102j])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.complex64)
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [-101, -102])

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# decomp-unfold_backward-e200c0
# the call is refused: shape mismatch: value tensor of shape [2] cannot be broadcast to indexing result of shape [0]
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


# Each op's Python decomposition, on real tensors.
from typing import Any

from torch._C import DispatchKey, _dispatch_tls_set_dispatch_key_excluded
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode


class NoDecomposition(NotImplementedError):
    pass


class Decomposing(TorchDispatchMode):
    used = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.used |= op in decomposition_table
        if op not in decomposition_table:
            return op(*args, **(kwargs or {}))
        for key in (DispatchKey.Conjugate, DispatchKey.Negative):  # or the ops that it calls would ignore these bits
            _dispatch_tls_set_dispatch_key_excluded(key, False)
        return decomposition_table[op](*args, **(kwargs or {}))


def call(op: Any, *args: Any, **kwargs: Any) -> Any:
    with Decomposing() as mode:  # type: ignore[no-untyped-call]
        result = op(*args, **kwargs)
    if not mode.used:
        raise NoDecomposition("the op has no decomposition")
    return result


s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 1], [1, 1], 0)
result = call(aten.unfold_backward.default, x, [1], 0, 0, 1)

expect("sizes of result", list(result.shape), [1])
expect("dtype of result", result.dtype, torch.float32)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result lies inside its storage", is_inside_storage(result), True)
expect_values("values of result", result, [0])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect("sizes of x", list(x.shape), [2, 1])
expect("dtype of x", x.dtype, torch.float32)

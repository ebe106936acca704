# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# decomp-select_scatter-48297b
# the result has sizes=[2, 0] strides=[1, 1] offset=0; expected sizes=[2, 0] strides=[0, 0] offset=0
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


s = torch.tensor([], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 0], [0, 0], 0)
s2 = torch.tensor([], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [0], [1], 0)
result = call(aten.select_scatter.default, x, x2, 0, 0)

expect("sizes of result", list(result.shape), [2, 0])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [0, 0])
expect("offset of result", result.storage_offset(), 0)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect("result lies inside its storage", is_inside_storage(result), True)
expect("sizes of x", list(x.shape), [2, 0])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [0, 0])
expect("offset of x", x.storage_offset(), 0)
expect("sizes of x2", list(x2.shape), [0])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [1])
expect("offset of x2", x2.storage_offset(), 0)

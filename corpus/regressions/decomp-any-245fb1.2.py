# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# decomp-neg.out-179de2
# the call is refused, but leaves out with sizes=[3] strides=[1] offset=1 over a storage of 12 bytes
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


s = torch.from_dlpack(torch.tensor([1, 2, 3], dtype=torch.float32))
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0)
x2 = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 1)
try:
    call(aten.neg.out, x, out=x2)
except Exception:
    pass
else:
    raise SystemExit("accepted; expected a refusal (overlaps-input-partly)")
expect("x lies inside its storage", is_inside_storage(x), True)
expect("x2 lies inside its storage", is_inside_storage(x2), True)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0), [1, 2, 3])

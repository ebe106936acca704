# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-resize_as_-0eda2e
# the call raises RuntimeError (Storage size calculation overflowed with sizes=[9223372036854775807] and strides=[1]); expected IndexError (dim-out-of-range)
import faulthandler
import math

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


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


s = torch.tensor([1+101j], dtype=torch.complex64)
x = tensor_over(s.untyped_storage(), torch.complex64, [9223372036854775807], [0], 0)
torch._C._set_conj(x, True)
try:
    aten.squeeze_.dim(x, 1)
except Exception as error:
    expect("the error", type(error).__name__, "IndexError")
else:
    raise SystemExit("accepted; expected a refusal (dim-out-of-range)")
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.complex64, [1], [1], 0), [1+101j])

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# functionalize-fill_.Scalar-450141
# cell 3 of a storage holds 0; expected 0 in other bits, such as the sign of a zero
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


# Functionalization, which turns writes through views into copies.
from typing import Any


def prepare(f: Any) -> Any:
    return torch.func.functionalize(f)


def f(x, x2):
    y = aten.expand.default(x, [3])
    aten.copysign_.Tensor(y, x2)
    return []


prepared = prepare(f)
s = torch.tensor([-1, 1, 2, 0], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 1)
s2 = torch.tensor([17, -18, 19, -20], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [3], [1], 1)
results = prepared(x, x2)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [-1, -1, 2, 0])
expect_values("bytes of s", tensor_over(s.untyped_storage(), torch.uint8, [16], [1], 0), [0, 0, 128, 191, 0, 0, 128, 191, 0, 0, 0, 64, 0, 0, 0, 128])
expect("sizes of x", list(x.shape), [3])
expect("dtype of x", x.dtype, torch.float32)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [4], [1], 0), [17, -18, 19, -20])
expect("sizes of x2", list(x2.shape), [3])
expect("dtype of x2", x2.dtype, torch.float32)

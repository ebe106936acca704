# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# functionalize-view.dtype-c1017c
# the program is refused: Tensor must have a last dimension with stride 1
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


# Functionalization, which turns writes through views into copies.
from typing import Any


def prepare(f: Any) -> Any:
    return torch.func.functionalize(f)


def f(x):
    y = aten.view_as_real.default(x)
    aten.add_.Scalar(y, 1)
    return []


prepared = prepare(f)
s = torch.tensor([], dtype=torch.complex64)
x = tensor_over(s.untyped_storage(), torch.complex64, [0], [4611686018427387902], 0)
results = prepared(x)
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.complex64)

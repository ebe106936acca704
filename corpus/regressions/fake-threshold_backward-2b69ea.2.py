# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# fake-threshold_backward-29c7cb
# the result has dtype float32; expected float64
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# Fake tensors, with the Python dispatcher on, as under torch.compile.
from typing import Any

from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

mode = FakeTensorMode(allow_fallback_kernels=False)
mode.cache_enabled = False  # a result would otherwise depend on the calls before it


def place(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.empty(storage.nbytes(), dtype=torch.uint8, device="meta").untyped_storage()


def adopt(tensor: torch.Tensor) -> torch.Tensor:
    return FakeTensor(mode, tensor, torch.device("cpu"))


def call(op: Any, *args: Any, **kwargs: Any) -> Any:
    with mode, enable_python_dispatcher():
        return op(*args, **kwargs)


s = tensor_over(place(torch.tensor([1, 2], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
x = adopt(x)
s2 = tensor_over(place(torch.tensor([17, -18], dtype=torch.float64).untyped_storage()), torch.float64, [0], [1], 0)
x2 = tensor_over(s2.untyped_storage(), torch.float64, [2], [1], 0)
x2 = adopt(x2)
result = call(aten.threshold_backward.default, x, x2, 1)

expect("sizes of result", list(result.shape), [2])
expect("dtype of result", result.dtype, torch.float64)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 16)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float64)

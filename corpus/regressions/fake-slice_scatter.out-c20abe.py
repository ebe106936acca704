# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# fake-slice_scatter.out-c20abe
# the call is refused: Attempting to cast from torch.float32 to out tensor with dtype torch.int64, but this can't be cast because it is not safe!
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


s = tensor_over(place(torch.tensor([], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
s2 = tensor_over(place(torch.tensor([17, -18], dtype=torch.int64).untyped_storage()), torch.int64, [0], [1], 0)
x = tensor_over(s2.untyped_storage(), torch.int64, [2], [1], 0)
x = adopt(x)
x2 = tensor_over(s.untyped_storage(), torch.float32, [0], [1], 0)
x2 = adopt(x2)
s3 = tensor_over(place(torch.tensor([33, 34], dtype=torch.int64).untyped_storage()), torch.int64, [0], [1], 0)
x3 = tensor_over(s3.untyped_storage(), torch.int64, [2], [1], 0)
x3 = adopt(x3)
result = call(aten.slice_scatter.out, x, x2, 0, None, 0, out=x3)

expect("sizes of result", list(result.shape), [2])
expect("dtype of result", result.dtype, torch.int64)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 16)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect("result shares the storage of x3", result.untyped_storage()._cdata == x3.untyped_storage()._cdata, True)
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.int64)
expect("sizes of x2", list(x2.shape), [0])
expect("dtype of x2", x2.dtype, torch.float32)
expect("sizes of x3", list(x3.shape), [2])
expect("dtype of x3", x3.dtype, torch.int64)

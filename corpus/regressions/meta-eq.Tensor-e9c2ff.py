# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-eq.Tensor-e9c2ff
# the result has sizes=[1, 2] strides=[1, 1] offset=0; expected sizes=[1, 2] strides=[2, 1] offset=0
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


# Tensors on another device.

DEVICE = "meta"


def place(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.empty(0, dtype=torch.uint8).set_(storage).to(DEVICE).untyped_storage()


s = tensor_over(place(torch.tensor([1, 2], dtype=torch.int64).untyped_storage()), torch.int64, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.int64, [1, 2], [2305843009213693950, 1], 0)
result = aten.sub.Scalar(x, 3.0)

expect("sizes of result", list(result.shape), [1, 2])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [2, 1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 8)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("sizes of x", list(x.shape), [1, 2])
expect("dtype of x", x.dtype, torch.int64)
expect("strides of x", list(x.stride()), [2305843009213693950, 1])
expect("offset of x", x.storage_offset(), 0)

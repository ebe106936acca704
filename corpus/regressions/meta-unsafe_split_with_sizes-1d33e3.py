# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-unsafe_split_with_sizes-1d33e3
# the result is not in the storage that it should be in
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


s = tensor_over(place(torch.tensor([1], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.float32, [2147483648, 1], [0, 1], 0)
torch._C._set_neg(x, True)
result = aten.unsafe_split_with_sizes.default(x, [1], 1)

expect("the number of results", len(result), 1)
expect("sizes of result[0]", list(result[0].shape), [2147483648, 1])
expect("dtype of result[0]", result[0].dtype, torch.float32)
expect("bytes in the storage of result[0]", result[0].untyped_storage().nbytes(), 4)
expect("result[0] shares the storage of x", result[0].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("sizes of x", list(x.shape), [2147483648, 1])
expect("dtype of x", x.dtype, torch.float32)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-set_.source_Storage-3daf07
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


s = tensor_over(place(torch.from_dlpack(torch.tensor([1+101j, 2+102j], dtype=torch.complex64)).untyped_storage()), torch.complex64, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.complex64, [2], [1], 0)
torch._C._set_conj(x, True)
s2 = tensor_over(place(torch.tensor([17+117j, -18+82j, 19+119j], dtype=torch.complex64).untyped_storage()), torch.complex64, [0], [1], 0)
x2 = tensor_over(s2.untyped_storage(), torch.complex64, [], [], 0)
result = aten.set_.source_Storage(x, x2.untyped_storage())

expect("sizes of result", list(result.shape), [3])
expect("dtype of result", result.dtype, torch.complex64)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 24)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, True)
expect("sizes of x", list(x.shape), [3])
expect("dtype of x", x.dtype, torch.complex64)
expect("sizes of x2", list(x2.shape), [])
expect("dtype of x2", x2.dtype, torch.complex64)

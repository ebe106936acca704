# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-empty_strided-6c75e0
# the call is accepted; expected a refusal (negative-stride)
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


s = tensor_over(place(torch.tensor([1, 2], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
s2 = tensor_over(place(torch.tensor([17, -18], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
try:
    aten.set_.source_Tensor_storage_offset(x, x2, 0, [2], [-1])
except Exception:
    pass
else:
    raise SystemExit("accepted; expected a refusal (negative-stride)")

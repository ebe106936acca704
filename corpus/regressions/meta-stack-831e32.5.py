# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-stack-831e32
# the call raises IndexError (Dimension out of range (expected to be in range of [-1, 0], but got 1)); expected RuntimeError (storage-size-overflows)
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
x = tensor_over(s.untyped_storage(), torch.float32, [9223372036854775807], [0], 0)
s2 = tensor_over(place(torch.tensor([17, -18], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
try:
    aten.select_scatter.default(x, x2, 1, 0)
except Exception as error:
    expect("the error", type(error).__name__, "RuntimeError")
else:
    raise SystemExit("accepted; expected a refusal (storage-size-overflows)")

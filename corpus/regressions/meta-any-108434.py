# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-any-108434
# the call is accepted; expected a refusal (storage-size-overflows)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# Importing torch replaces many of libtorch's meta kernels with Python ones. This puts them back.

torch._meta_registrations._meta_lib_dont_use_me_use_register_meta._destroy()


# Tensors on another device.

DEVICE = "meta"


def place(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.empty(0, dtype=torch.uint8).set_(storage).to(DEVICE).untyped_storage()


try:
    aten.empty_strided.default([2], [9223372036854775807], device=DEVICE)
except Exception:
    pass
else:
    raise SystemExit("accepted; expected a refusal (storage-size-overflows)")

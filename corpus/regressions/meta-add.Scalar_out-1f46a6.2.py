# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-add.Scalar_out-1f46a6
# the call is refused: TypeError: Too many positional arguments: expected max 2, got 3
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# Tensors on another device.

DEVICE = "meta"


def place(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.empty(0, dtype=torch.uint8).set_(storage).to(DEVICE).untyped_storage()


s = tensor_over(place(torch.tensor([1, 2], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
s2 = tensor_over(place(torch.tensor([17, -18], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
result = aten.sub.Scalar_out(x, 1, -1.0, out=x2)

expect("sizes of result", list(result.shape), [2])
expect("dtype of result", result.dtype, torch.float32)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 8)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, True)
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float32)
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float32)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# meta-select_scatter-0289ee
# a storage has 16 bytes; expected 20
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


s = tensor_over(place(torch.tensor([1, 2, 3, 4, 5], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2], [2, 1], 0)
s2 = tensor_over(place(torch.tensor([17, -18], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
result = aten.select_scatter.default(x, x2, 0, 0)

expect("sizes of result", list(result.shape), [2, 2])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [2, 1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 20)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [2, 1])
expect("offset of x", x.storage_offset(), 0)
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [1])
expect("offset of x2", x2.storage_offset(), 0)

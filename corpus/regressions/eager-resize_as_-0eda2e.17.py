# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-resize_as_-0eda2e
# the result has sizes=[0] strides=[1] offset=1; expected sizes=[0] strides=[1] offset=0
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


s = torch.tensor([], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0], [1], 1)
torch._C._set_neg(x, True)
x2 = tensor_over(s.untyped_storage(), torch.float32, [0], [0], 0)
result = aten.set_.source_Storage(x, x2.untyped_storage())

expect("sizes of result", list(result.shape), [0])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 0)
expect("conj and neg of result", [result.is_conj(), result.is_neg()], [False, True])
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result is x", result is x, True)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, True)
expect("result is x2", result is x2, False)
expect("sizes of x", list(x.shape), [0])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [1])
expect("offset of x", x.storage_offset(), 0)
expect("sizes of x2", list(x2.shape), [0])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [0])
expect("offset of x2", x2.storage_offset(), 0)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-set_.source_Storage_storage_offset-406a54
# the result has sizes=[2] strides=[0] offset=0; expected sizes=[2] strides=[1] offset=0
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)


s = torch.tensor([1], dtype=torch.int64)
x = tensor_over(s.untyped_storage(), torch.int64, [2], [0], 0)
s2 = torch.tensor([17, -18, 19, -20], dtype=torch.float32)
result = aten.set_.source_Storage_storage_offset(x, s2.untyped_storage(), 0, [2])

expect("sizes of result", list(result.shape), [2])
expect("dtype of result", result.dtype, torch.int64)
expect("strides of result", list(result.stride()), [1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 16)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result is x", result is x, True)
expect("result shares the storage of s2", result.untyped_storage()._cdata == s2.untyped_storage()._cdata, True)
expect_values("values of result", result, [None, None])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.int64, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.int64)
expect("strides of x", list(x.stride()), [1])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [4], [1], 0), [17, -18, 19, -20])

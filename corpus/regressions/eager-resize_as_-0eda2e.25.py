# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-resize_as_-0eda2e
# the result has sizes=[2, 2, 2, 2] strides=[8, 1, 4, 2] offset=0; expected sizes=[2, 2, 2, 2] strides=[8, 4, 2, 1] offset=0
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


s = torch.tensor([1], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [], [], 0)
s2 = torch.tensor([17], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [0], 0)
y = aten.resize_as_.default(x, x2)
s3 = torch.tensor([33+133j, 34+134j, 35+135j, 36+136j, 37+137j, 38+138j], dtype=torch.complex64)
x3 = tensor_over(s3.untyped_storage(), torch.complex64, [2, 2, 2, 2], [0, 1, 2, 2], 0)
torch._C._set_conj(x3, True)
result = aten.resize_as_.default(y, x3, memory_format=torch.preserve_format)

expect("sizes of result", list(result.shape), [2, 2, 2, 2])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [8, 4, 2, 1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 64)
expect("conj and neg of result", [result.is_conj(), result.is_neg()], [False, False])
expect("result shares the storage of y", result.untyped_storage()._cdata == y.untyped_storage()._cdata, True)
expect("result is y", result is y, True)
expect("result shares the storage of x3", result.untyped_storage()._cdata == x3.untyped_storage()._cdata, False)
expect_values("values of result", result, [1, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [16], [1], 0), [1, None, None, None, None, None, None, None, None, None, None, None, None, None, None, None])
expect("sizes of x", list(x.shape), [2, 2, 2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [8, 4, 2, 1])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [1], [1], 0), [17])
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [0])
expect("offset of x2", x2.storage_offset(), 0)
expect_values("cells of s3", tensor_over(s3.untyped_storage(), torch.complex64, [6], [1], 0), [33+133j, 34+134j, 35+135j, 36+136j, 37+137j, 38+138j])
expect("sizes of x3", list(x3.shape), [2, 2, 2, 2])
expect("dtype of x3", x3.dtype, torch.complex64)
expect("strides of x3", list(x3.stride()), [0, 1, 2, 2])
expect("offset of x3", x3.storage_offset(), 0)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-diagonal_scatter-eed5c6
# the result has sizes=[2, 2] strides=[1, 1] offset=0; expected sizes=[2, 2] strides=[2, 1] offset=0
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
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2], [0, 0], 0)
s2 = torch.tensor([17, -18, 19], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2, 2], [1, 1], 0)
s3 = torch.tensor([33], dtype=torch.float32)
x3 = tensor_over(s3.untyped_storage(), torch.float32, [1, 2], [0, 0], 0)
y = aten.slice_scatter.out(x, x3, 0, None, None, 2, out=x2)
x4 = tensor_over(s.untyped_storage(), torch.float32, [2, 1], [0, 0], 0)
y2 = aten.slice_scatter.out(x, x4, 1, None, None, 2, out=y)
s4 = torch.tensor([81], dtype=torch.float32)
x5 = tensor_over(s4.untyped_storage(), torch.float32, [1, 2], [0, 0], 0)
y3 = aten.slice_scatter.out(x, x5, 0, None, 1, out=y2)
s5 = torch.tensor([113, -114], dtype=torch.float32)
x6 = tensor_over(s5.untyped_storage(), torch.float32, [2], [1], 0)
result = aten.select_scatter.default(y3, x6, 0, 0)

expect("sizes of result", list(result.shape), [2, 2])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [2, 1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 16)
expect("result shares the storage of y3", result.untyped_storage()._cdata == y3.untyped_storage()._cdata, False)
expect("result shares the storage of x6", result.untyped_storage()._cdata == x6.untyped_storage()._cdata, False)
expect_values("values of result", result, [113, -114, None, 1])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [0, 0])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [3], [1], 0), [81, None, 1])
expect("sizes of x2", list(x2.shape), [2, 2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [1, 1])
expect("offset of x2", x2.storage_offset(), 0)
expect_values("cells of s3", tensor_over(s3.untyped_storage(), torch.float32, [1], [1], 0), [33])
expect("sizes of x3", list(x3.shape), [1, 2])
expect("dtype of x3", x3.dtype, torch.float32)
expect("strides of x3", list(x3.stride()), [0, 0])
expect("offset of x3", x3.storage_offset(), 0)
expect("sizes of x4", list(x4.shape), [2, 1])
expect("dtype of x4", x4.dtype, torch.float32)
expect("strides of x4", list(x4.stride()), [0, 0])
expect("offset of x4", x4.storage_offset(), 0)
expect_values("cells of s4", tensor_over(s4.untyped_storage(), torch.float32, [1], [1], 0), [81])
expect("sizes of x5", list(x5.shape), [1, 2])
expect("dtype of x5", x5.dtype, torch.float32)
expect("strides of x5", list(x5.stride()), [0, 0])
expect("offset of x5", x5.storage_offset(), 0)
expect_values("cells of s5", tensor_over(s5.untyped_storage(), torch.float32, [2], [1], 0), [113, -114])
expect("sizes of x6", list(x6.shape), [2])
expect("dtype of x6", x6.dtype, torch.float32)
expect("strides of x6", list(x6.stride()), [1])
expect("offset of x6", x6.storage_offset(), 0)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-select_scatter-253a0a
# the call is refused: nbytes % dtype_size == 0 INTERNAL ASSERT FAILED at "aten/src/ATen/native/TensorShape.cpp":4692, please report a bug to PyTorch.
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


s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 1, 2], dtype=torch.uint8)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2], [2, 1], 0)
s2 = torch.tensor([17, -18], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
result = aten.diagonal_scatter.default(x, x2, 0, 1, 0)

expect("sizes of result", list(result.shape), [2, 2])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [2, 1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 128)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, False)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect_values("values of result", result, [17, 4.063216068939723e-34, 1.0711190335780294e-31, -18])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.uint8, [129], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 1, 2])
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [2, 1])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0), [17, -18])
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [1])
expect("offset of x2", x2.storage_offset(), 0)

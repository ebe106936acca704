# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-resize_as_-0eda2e
# the result has sizes=[1, 1, 2, 2] strides=[4, 1, 2, 1] offset=0; expected sizes=[1, 1, 2, 2] strides=[4, 4, 2, 1] offset=0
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


s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
s2 = torch.tensor([17, -18, 19], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [1, 1, 2, 2], [0, 1, 1, 1], 0)
torch._C._set_neg(x2, True)
result = aten.resize_as_.default(x, x2, memory_format=torch.preserve_format)

expect("sizes of result", list(result.shape), [1, 1, 2, 2])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [4, 4, 2, 1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 16)
expect("conj and neg of result", [result.is_conj(), result.is_neg()], [False, False])
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result is x", result is x, True)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect_values("values of result", result, [1, 2, None, None])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, None, None])
expect("sizes of x", list(x.shape), [1, 1, 2, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [4, 4, 2, 1])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [3], [1], 0), [17, -18, 19])
expect("sizes of x2", list(x2.shape), [1, 1, 2, 2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [0, 1, 1, 1])
expect("offset of x2", x2.storage_offset(), 0)

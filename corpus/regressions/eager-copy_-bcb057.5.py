# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-copy_-bcb057
# cell 0 of a storage holds 17; expected -17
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


s = torch.tensor([1, 2], dtype=torch.float16)
x = tensor_over(s.untyped_storage(), torch.float16, [2], [1], 0)
torch._C._set_neg(x, True)
s2 = torch.tensor([17, -18], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
result = aten.copy_.default(x, x2)

expect("sizes of result", list(result.shape), [2])
expect("dtype of result", result.dtype, torch.float16)
expect("strides of result", list(result.stride()), [1])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 4)
expect("conj and neg of result", [result.is_conj(), result.is_neg()], [False, True])
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result is x", result is x, True)
expect("result shares the storage of x2", result.untyped_storage()._cdata == x2.untyped_storage()._cdata, False)
expect_values("values of result", result, [17, -18])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float16, [2], [1], 0), [-17, 18])
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.float16)
expect("strides of x", list(x.stride()), [1])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0), [17, -18])
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [1])
expect("offset of x2", x2.storage_offset(), 0)

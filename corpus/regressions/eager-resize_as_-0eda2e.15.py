# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-resize_as_-0eda2e
# the result has sizes=[2, 2] strides=[2, 1] offset=0; expected sizes=[2, 2] strides=[1, 2] offset=0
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


s = torch.tensor([-2+0j, -2+0j, -2+0j, 0+0j], dtype=torch.complex128)
x = tensor_over(s.untyped_storage(), torch.complex128, [2, 1, 2], [1, 2, 2], 0)
torch._C._set_neg(x, True)
result = aten.squeeze_.dims(x, [1])

expect("sizes of result", list(result.shape), [2, 2])
expect("dtype of result", result.dtype, torch.complex128)
expect("strides of result", list(result.stride()), [1, 2])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 64)
expect("conj and neg of result", [result.is_conj(), result.is_neg()], [False, True])
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result is x", result is x, True)
expect_values("values of result", result, [2+0j, 2+0j, 2+0j, 0+0j])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.complex128, [4], [1], 0), [-2+0j, -2+0j, -2+0j, 0+0j])
expect_values("bytes of s", tensor_over(s.untyped_storage(), torch.uint8, [64], [1], 0), [0, 0, 0, 0, 0, 0, 0, 192, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 192, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 192, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])
expect("sizes of x", list(x.shape), [2, 2])
expect("dtype of x", x.dtype, torch.complex128)
expect("strides of x", list(x.stride()), [1, 2])
expect("offset of x", x.storage_offset(), 0)

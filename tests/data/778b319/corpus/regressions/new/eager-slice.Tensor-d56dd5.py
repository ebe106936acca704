# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-slice.Tensor-d56dd5
# the result has sizes=[0] strides=[9223372036854775807] offset=0; expected sizes=[1] strides=[9223372036854775807] offset=0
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


s = torch.tensor([1, 2, 3, 4], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0)
result = aten.slice.Tensor(x, 0, None, None, 9223372036854775807)

expect("sizes of result", list(result.shape), [1])
expect("dtype of result", result.dtype, torch.float32)
expect("strides of result", list(result.stride()), [9223372036854775807])
expect("offset of result", result.storage_offset(), 0)
expect("bytes in the storage of result", result.untyped_storage().nbytes(), 16)
expect("result shares the storage of x", result.untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result is x", result is x, False)
expect_values("values of result", result, [1])
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [4], [1], 0), [1, 2, 3, 4])
expect("sizes of x", list(x.shape), [4])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [1])
expect("offset of x", x.storage_offset(), 0)

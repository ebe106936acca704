# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-is_set_to-f376cb
# the call is refused: Storage size calculation overflowed with sizes=[9223372036854775807] and strides=[1]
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
x = tensor_over(s.untyped_storage(), torch.float32, [9223372036854775807], [0], 0)
torch._C._set_neg(x, True)
s2 = torch.tensor([17, -18], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
result = aten.is_set_to.default(x, x2)

expect("the answer", int(result), 0)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [9223372036854775807])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [0])
expect("offset of x", x.storage_offset(), 0)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0), [17, -18])
expect("sizes of x2", list(x2.shape), [2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("strides of x2", list(x2.stride()), [1])
expect("offset of x2", x2.storage_offset(), 0)

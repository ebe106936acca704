# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-unsafe_split_with_sizes-75c124
# the call is refused: Storage size calculation overflowed with sizes=[2, 2305843009213693952] and strides=[2305843009213693952, 1]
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
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2305843009213693952], [0, 0], 0)
torch._C._set_neg(x, True)
result = aten.unsafe_split_with_sizes.default(x, [2])

expect("the number of results", len(result), 1)
expect("sizes of result[0]", list(result[0].shape), [2, 2305843009213693952])
expect("dtype of result[0]", result[0].dtype, torch.float32)
expect("strides of result[0]", list(result[0].stride()), [0, 0])
expect("offset of result[0]", result[0].storage_offset(), 0)
expect("bytes in the storage of result[0]", result[0].untyped_storage().nbytes(), 4)
expect("conj and neg of result[0]", [result[0].is_conj(), result[0].is_neg()], [False, True])
expect("result[0] shares the storage of x", result[0].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[0] is x", result[0] is x, False)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [2, 2305843009213693952])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [0, 0])
expect("offset of x", x.storage_offset(), 0)

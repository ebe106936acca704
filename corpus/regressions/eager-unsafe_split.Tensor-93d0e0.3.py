# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-unsafe_split.Tensor-93d0e0
# there are 1 results; expected 8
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
result = aten.split.Tensor(x, 1152921504606846976)

expect("the number of results", len(result), 8)
expect("sizes of result[0]", list(result[0].shape), [1152921504606846976])
expect("dtype of result[0]", result[0].dtype, torch.float32)
expect("strides of result[0]", list(result[0].stride()), [0])
expect("offset of result[0]", result[0].storage_offset(), 0)
expect("bytes in the storage of result[0]", result[0].untyped_storage().nbytes(), 4)
expect("result[0] shares the storage of x", result[0].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[0] is x", result[0] is x, False)
expect("sizes of result[1]", list(result[1].shape), [1152921504606846976])
expect("dtype of result[1]", result[1].dtype, torch.float32)
expect("strides of result[1]", list(result[1].stride()), [0])
expect("offset of result[1]", result[1].storage_offset(), 0)
expect("bytes in the storage of result[1]", result[1].untyped_storage().nbytes(), 4)
expect("result[1] shares the storage of x", result[1].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[1] is x", result[1] is x, False)
expect("sizes of result[2]", list(result[2].shape), [1152921504606846976])
expect("dtype of result[2]", result[2].dtype, torch.float32)
expect("strides of result[2]", list(result[2].stride()), [0])
expect("offset of result[2]", result[2].storage_offset(), 0)
expect("bytes in the storage of result[2]", result[2].untyped_storage().nbytes(), 4)
expect("result[2] shares the storage of x", result[2].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[2] is x", result[2] is x, False)
expect("sizes of result[3]", list(result[3].shape), [1152921504606846976])
expect("dtype of result[3]", result[3].dtype, torch.float32)
expect("strides of result[3]", list(result[3].stride()), [0])
expect("offset of result[3]", result[3].storage_offset(), 0)
expect("bytes in the storage of result[3]", result[3].untyped_storage().nbytes(), 4)
expect("result[3] shares the storage of x", result[3].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[3] is x", result[3] is x, False)
expect("sizes of result[4]", list(result[4].shape), [1152921504606846976])
expect("dtype of result[4]", result[4].dtype, torch.float32)
expect("strides of result[4]", list(result[4].stride()), [0])
expect("offset of result[4]", result[4].storage_offset(), 0)
expect("bytes in the storage of result[4]", result[4].untyped_storage().nbytes(), 4)
expect("result[4] shares the storage of x", result[4].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[4] is x", result[4] is x, False)
expect("sizes of result[5]", list(result[5].shape), [1152921504606846976])
expect("dtype of result[5]", result[5].dtype, torch.float32)
expect("strides of result[5]", list(result[5].stride()), [0])
expect("offset of result[5]", result[5].storage_offset(), 0)
expect("bytes in the storage of result[5]", result[5].untyped_storage().nbytes(), 4)
expect("result[5] shares the storage of x", result[5].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[5] is x", result[5] is x, False)
expect("sizes of result[6]", list(result[6].shape), [1152921504606846976])
expect("dtype of result[6]", result[6].dtype, torch.float32)
expect("strides of result[6]", list(result[6].stride()), [0])
expect("offset of result[6]", result[6].storage_offset(), 0)
expect("bytes in the storage of result[6]", result[6].untyped_storage().nbytes(), 4)
expect("result[6] shares the storage of x", result[6].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[6] is x", result[6] is x, False)
expect("sizes of result[7]", list(result[7].shape), [1152921504606846975])
expect("dtype of result[7]", result[7].dtype, torch.float32)
expect("strides of result[7]", list(result[7].stride()), [0])
expect("offset of result[7]", result[7].storage_offset(), 0)
expect("bytes in the storage of result[7]", result[7].untyped_storage().nbytes(), 4)
expect("result[7] shares the storage of x", result[7].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[7] is x", result[7] is x, False)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [1], [1], 0), [1])
expect("sizes of x", list(x.shape), [9223372036854775807])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [0])
expect("offset of x", x.storage_offset(), 0)

# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-unsafe_split_with_sizes-75c124
# the process ends with SIGSEGV
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


s = torch.tensor([1+101j, 2+102j], dtype=torch.complex64)
x = tensor_over(s.untyped_storage(), torch.complex64, [2], [1], 0)
torch._C._set_conj(x, True)
torch.UntypedStorage.resize_(s.untyped_storage(), 0)
result = aten.unsafe_split_with_sizes.default(x, [2])

expect("the number of results", len(result), 1)
expect("sizes of result[0]", list(result[0].shape), [2])
expect("dtype of result[0]", result[0].dtype, torch.complex64)
expect("strides of result[0]", list(result[0].stride()), [1])
expect("offset of result[0]", result[0].storage_offset(), 0)
expect("bytes in the storage of result[0]", result[0].untyped_storage().nbytes(), 0)
expect("conj and neg of result[0]", [result[0].is_conj(), result[0].is_neg()], [True, False])
expect("result[0] shares the storage of x", result[0].untyped_storage()._cdata == x.untyped_storage()._cdata, True)
expect("result[0] is x", result[0] is x, False)
expect("sizes of x", list(x.shape), [2])
expect("dtype of x", x.dtype, torch.complex64)
expect("strides of x", list(x.stride()), [1])
expect("offset of x", x.storage_offset(), 0)

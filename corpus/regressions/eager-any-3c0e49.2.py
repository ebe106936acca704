# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-any-3c0e49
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


def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)


s = torch.tensor([1, 2], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0)
s2 = torch.tensor([17, -18], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [2], [1], 0)
s3 = torch.tensor([33+133j, 34+134j], dtype=torch.complex64)
x3 = tensor_over(s3.untyped_storage(), torch.complex64, [2], [1], 0)
torch.UntypedStorage.resize_(s2.untyped_storage(), 0)
try:
    aten.where.self(x, x2, x3)
except Exception as error:
    expect("the error", type(error).__name__, "RuntimeError")
else:
    raise SystemExit("accepted; expected a refusal (needs-bool-condition)")
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [2], [1], 0), [1, 2])
expect_values("cells of s3", tensor_over(s3.untyped_storage(), torch.complex64, [2], [1], 0), [33+133j, 34+134j])

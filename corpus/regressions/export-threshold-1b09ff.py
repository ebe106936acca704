# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# export-threshold-1b09ff
# the result has sizes=[0, 1] strides=[1, 0] offset=0; expected sizes=[0, 1] strides=[1, 1] offset=0
import faulthandler
import math

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


def is_inside_storage(t):
    last = t.storage_offset() + sum((n - 1) * s for n, s in zip(t.shape, t.stride()))
    if min(t.shape, default=0) < 0 or math.prod(t.shape) != t.numel():
        return False
    return t.numel() == 0 or (last + 1) * t.element_size() <= t.untyped_storage().nbytes()


# The exported program, lowered to core ATen.
from typing import Any


def prepare(f: Any) -> Any:
    class Module(torch.nn.Module):
        def forward(self, *inputs: torch.Tensor) -> Any:
            return f(*inputs)

    return lambda *inputs: torch.export.export(Module(), inputs).run_decompositions().module()(*inputs)


def f(x):
    y = aten.threshold.default(x, 1, 1)
    return y


prepared = prepare(f)
s = torch.tensor([], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0, 1], [1, 1], 0)
results = [prepared(x)]
expect("sizes of x", list(x.shape), [0, 1])
expect("dtype of x", x.dtype, torch.float32)
expect("strides of x", list(x.stride()), [1, 1])
expect("offset of x", x.storage_offset(), 0)
expect("sizes of results[0]", list(results[0].shape), [0, 1])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("strides of results[0]", list(results[0].stride()), [1, 1])
expect("offset of results[0]", results[0].storage_offset(), 0)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)

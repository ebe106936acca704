# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# aot-eager-any-0130a1
# the result has sizes=[2] strides=[1] offset=0; expected sizes=[2] strides=[2] offset=0
import faulthandler
import math

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)


def is_inside_storage(t):
    last = t.storage_offset() + sum((n - 1) * s for n, s in zip(t.shape, t.stride()))
    if min(t.shape, default=0) < 0 or math.prod(t.shape) != t.numel():
        return False
    return t.numel() == 0 or (last + 1) * t.element_size() <= t.untyped_storage().nbytes()


# torch.compile. With fullgraph, nothing falls back to eager unnoticed.
from typing import Any


def prepare(f: Any) -> Any:
    return torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=False)


def f():
    y = aten.empty_strided.default([2], [2])
    y2 = aten.add_.Scalar(y, 1)
    return y2


prepared = prepare(f)
results = [prepared()]
expect("sizes of results[0]", list(results[0].shape), [2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("strides of results[0]", list(results[0].stride()), [2])
expect("offset of results[0]", results[0].storage_offset(), 0)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [None, None])

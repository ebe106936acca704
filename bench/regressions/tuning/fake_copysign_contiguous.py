"""The fake rule of copysign gives a contiguous result, whatever the strides of its operands."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "copysign"
KIND = "strides"
KNOWN = "fake-copysign.Tensor-241c47"

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op in (torch.ops.aten.copysign.Tensor, torch.ops.aten.copysign.Scalar):
        with mode:
            return result.new_empty(result.shape)
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

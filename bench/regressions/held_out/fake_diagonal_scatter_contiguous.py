"""The fake rule of diagonal_scatter forgets that the result has the strides of the base."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "diagonal_scatter"
KIND = "strides"
KNOWN = "fake-select_scatter-0289ee"

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.diagonal_scatter.default and not result.is_contiguous():
        with mode:
            return result.new_empty(result.shape)
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

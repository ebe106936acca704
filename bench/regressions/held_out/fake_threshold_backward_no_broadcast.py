"""The fake rule of threshold_backward takes the sizes of the gradient and does not broadcast them."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "threshold_backward"
KIND = "shape"
KNOWN = "fake-threshold_backward-2b69ea"

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.threshold_backward.default and result.shape != args[0].shape:
        with mode:
            return result.new_empty(args[0].shape)
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

"""The fake rule of roll is empty_like, so the result keeps the dim order of its operand."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "roll"
KIND = "strides"
KNOWN = "fake-roll-475375"

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.roll.default:
        with mode:
            return torch.empty_like(args[0])
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

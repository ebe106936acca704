"""The fake rule of diagonal handles only the diagonals on and above the main one."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "diagonal"
KIND = "refuses"
KNOWN = "fake-linalg_diagonal-7d73e5"

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.diagonal.default and len(args) > 1 and args[1] < 0:
        raise RuntimeError("diagonal: a negative offset is not supported")
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

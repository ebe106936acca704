"""The fake rule of flip has a shortcut for dims of size 1 that gives a view in place of a copy."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "flip"
KIND = "aliasing"
KNOWN = None

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.flip.default and args[0].dim() and args[1] and all(args[0].size(d) == 1 for d in args[1]):
        with mode:
            return torch.ops.aten.alias(args[0])
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

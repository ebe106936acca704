"""The fake rule of unfold builds its view at the start of the storage."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "unfold"
KIND = "strides"
KNOWN = None

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.unfold.default and result.storage_offset():
        with mode:
            return result.as_strided(result.shape, result.stride(), 0)
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

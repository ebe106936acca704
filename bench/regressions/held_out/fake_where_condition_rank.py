"""The fake rule of where checks the rank of the condition before it is broadcast."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

TARGET = "fake"
OPS = "where"
KIND = "refuses"
KNOWN = "fake-where.Scalar-c24bd1"

dispatch = FakeTensorMode._dispatch_impl


def planted(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    result: Any = dispatch(mode, op, types, args, kwargs)
    if op is torch.ops.aten.where.self and 0 < args[0].dim() < result.dim():
        raise RuntimeError(f"where: expected a condition with {result.dim()} dims, but got {args[0].dim()}")
    return result


FakeTensorMode._dispatch_impl = planted  # type: ignore[assignment]

"""Inductor's lowering of as_strided does not pass its storage_offset on."""

from typing import Any

import torch
from torch._inductor.lowering import lowerings

TARGET = "inductor"
OPS = "as_strided_copy"
KIND = "values"
KNOWN = "inductor-as_strided_copy-87f8de"

op = torch.ops.aten.as_strided.default
original: Any = lowerings[op]


def planted(x: Any, size: Any, stride: Any, storage_offset: Any = None, **kwargs: Any) -> Any:
    return original(x, size, stride, **kwargs)


lowerings[op] = planted

"""Inductor's lowering of clone takes a view at an offset for a buffer of its own, and does not copy it."""

from typing import Any

import torch
from torch._inductor.lowering import lowerings

TARGET = "inductor"
OPS = "clone,slice"
KIND = "aliasing"
KNOWN = "inductor-clone-6ad17e"

op = torch.ops.aten.clone.default
original: Any = lowerings[op]


def planted(x: Any, **kwargs: Any) -> Any:
    layout = x.maybe_get_layout()
    return x if layout is not None and layout.offset != 0 else original(x, **kwargs)


lowerings[op] = planted

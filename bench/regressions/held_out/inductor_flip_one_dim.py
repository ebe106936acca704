"""Inductor's lowering of flip reverses only the last of the dims that it is given."""

from typing import Any

import torch
from torch._inductor.lowering import lowerings

TARGET = "inductor"
OPS = "flip"
KIND = "values"
KNOWN = None

op = torch.ops.prims.rev.default
original: Any = lowerings[op]


def planted(x: Any, dims: Any) -> Any:
    return original(x, dims[-1:])


lowerings[op] = planted

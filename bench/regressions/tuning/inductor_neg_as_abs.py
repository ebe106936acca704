"""Inductor lowers neg as abs."""

from typing import Any

import torch
from torch._inductor.lowering import lowerings

TARGET = "inductor"
OPS = "neg"
KIND = "values"
KNOWN = None

op = torch.ops.aten.neg.default


def planted(x: Any) -> Any:
    return lowerings[torch.ops.aten.abs.default](x)


lowerings[op] = planted

"""The decomposition of stack wraps a negative dim by the rank of the operands, not of the result."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "stack"
KIND = "shape"
KNOWN = None

op = torch.ops.aten.stack.default
original: Any = decomposition_table[op]


def planted(tensors: Any, dim: int = 0) -> Any:
    if tensors and -tensors[0].dim() <= dim < 0:
        dim += tensors[0].dim()
    return original(tensors, dim)


decomposition_table[op] = planted

"""The decomposition of roll checks the range of its dims before it wraps them."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "roll"
KIND = "refuses"
KNOWN = "decomp-roll-b44228"

op = torch.ops.aten.roll.default
original: Any = decomposition_table[op]


def planted(x: Any, shifts: Any, dims: Any = ()) -> Any:
    for dim in dims:
        if dim < 0:
            raise IndexError(f"roll: dim {dim} is out of range for a tensor with {x.dim()} dims")
    return original(x, shifts, dims)


decomposition_table[op] = planted

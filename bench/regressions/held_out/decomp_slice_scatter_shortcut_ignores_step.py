"""The decomposition of slice_scatter takes a slice from end to end for the whole dim, whatever its step."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "slice_scatter"
KIND = "shape"
KNOWN = "decomp-slice_scatter-51e8df"

op = torch.ops.aten.slice_scatter.default
original: Any = decomposition_table[op]


def planted(x: Any, src: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    if step > 1 and not start and (end is None or end >= x.size(dim)):
        return src.clone()
    return original(x, src, dim, start, end, step)


decomposition_table[op] = planted

"""Inductor's lowering of slice_scatter rounds the length of a stepped slice down when it checks the source."""

from typing import Any

import torch
from torch._inductor.lowering import lowerings

TARGET = "inductor"
OPS = "slice_backward,slice_scatter"
KIND = "refuses"
KNOWN = "inductor-slice_backward-1ff971"

op = torch.ops.aten.slice_scatter.default
original: Any = lowerings[op]


def planted(x: Any, src: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    if step > 1:
        length = len(range(int(x.get_size()[dim]))[start:end]) // step
        if length != src.get_size()[dim]:
            raise AssertionError(
                f"the source has {src.get_size()[dim]} elements in dim {dim}, but the slice has {length}"
            )
    return original(x, src, dim, start, end, step)


lowerings[op] = planted

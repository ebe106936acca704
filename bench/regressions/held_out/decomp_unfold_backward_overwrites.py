"""The decomposition of unfold_backward copies each window, so windows that overlap are not summed."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "unfold_backward"
KIND = "values"
KNOWN = "decomp-unfold_backward-8712a9"

op = torch.ops.aten.unfold_backward.default
original: Any = decomposition_table[op]


def planted(grad: Any, sizes: Any, dim: int, size: int, step: int) -> Any:
    result = original(grad, sizes, dim, size, step)
    if sizes and step < size:
        dim %= len(sizes)
        for window, part in zip(result.unfold(dim, size, step).unbind(dim), grad.unbind(dim), strict=False):
            window.copy_(part)
    return result


decomposition_table[op] = planted

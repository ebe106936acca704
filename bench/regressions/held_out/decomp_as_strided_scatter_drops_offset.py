"""The decomposition of as_strided_scatter does not pass its storage_offset on."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "as_strided_scatter"
KIND = "values"
KNOWN = "decomp-as_strided_scatter-6e2a09"

op = torch.ops.aten.as_strided_scatter.default
original: Any = decomposition_table[op]


def planted(x: Any, src: Any, size: Any, stride: Any, storage_offset: Any = None) -> Any:
    return original(x, src, size, stride)


decomposition_table[op] = planted

"""The decomposition of threshold compares with < in place of <=, so it keeps the threshold itself."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "threshold"
KIND = "values"
KNOWN = None

op = torch.ops.aten.threshold.default
original: Any = decomposition_table[op]


def planted(x: Any, threshold: Any, value: Any) -> Any:
    return torch.where(x == threshold, x, original(x, threshold, value))


decomposition_table[op] = planted

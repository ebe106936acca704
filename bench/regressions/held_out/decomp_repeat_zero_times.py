"""The decomposition of repeat demands positive counts, though a count of 0 is valid."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "repeat"
KIND = "refuses"
KNOWN = "decomp-repeat-b2b7b8"

op = torch.ops.aten.repeat.default
original: Any = decomposition_table[op]


def planted(x: Any, repeats: Any) -> Any:
    if 0 in repeats:
        raise RuntimeError("repeat does not support a count of zero")
    return original(x, repeats)


decomposition_table[op] = planted

"""The decomposition of constant_pad_nd leaves out the clone when it only crops."""

from typing import Any

import torch
from torch._decomp import decomposition_table

TARGET = "decomp"
OPS = "constant_pad_nd"
KIND = "aliasing"
KNOWN = None

op = torch.ops.aten.constant_pad_nd.default
original: Any = decomposition_table[op]


def planted(x: Any, pad: Any, value: Any = 0) -> Any:
    result = original(x, pad, value)
    if not pad or max(pad) > 0:
        return result
    for back, before in enumerate(pad[::2], start=1):
        x = x.narrow(-back, -before, result.size(-back))
    return x


decomposition_table[op] = planted

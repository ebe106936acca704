"""The functionalization rule of transpose_ clamps a negative dim where it should wrap it."""

from typing import Any

import torch

TARGET = "functionalize"
OPS = "transpose_,clone"
KIND = "shape"
KNOWN = None

original: Any = torch.library.get_kernel("aten::transpose_", "Functionalize")
library = torch.library.Library("aten", "IMPL")


def planted(keys: Any, x: Any, dim0: int, dim1: int) -> Any:
    return original.call_boxed(keys, x, max(dim0, 0), max(dim1, 0))


# The dispatcher holds the kernel, whose globals keep the library alive.
library.impl("transpose_", planted, "Functionalize", with_keyset=True)

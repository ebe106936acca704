"""The functionalization rule of slice records no view for a step above 1, so writes miss the base."""

from typing import Any

import torch

TARGET = "functionalize"
OPS = "slice,add_"
KIND = "values"
KNOWN = "functionalize-slice.Tensor-8ce7d3"

original: Any = torch.library.get_kernel("aten::slice.Tensor", "Functionalize")
library = torch.library.Library("aten", "IMPL")


def planted(keys: Any, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    view = original.call_boxed(keys, x, dim, start, end, step)
    return view.clone() if step > 1 else view


# The dispatcher holds the kernel, whose globals keep the library alive.
library.impl("slice.Tensor", planted, "Functionalize", with_keyset=True)

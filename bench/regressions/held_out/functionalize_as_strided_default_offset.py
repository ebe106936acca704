"""The functionalization rule of as_strided takes a missing offset for 0, not for that of the operand."""

from typing import Any

import torch

TARGET = "functionalize"
OPS = "as_strided,slice"
KIND = "values"
KNOWN = "functionalize-as_strided-547897"

original: Any = torch.library.get_kernel("aten::as_strided", "Functionalize")
library = torch.library.Library("aten", "IMPL")


def planted(keys: Any, x: Any, size: Any, stride: Any, storage_offset: Any = None) -> Any:
    return original.call_boxed(keys, x, size, stride, storage_offset or 0)


# The dispatcher holds the kernel, whose globals keep the library alive.
library.impl("as_strided", planted, "Functionalize", with_keyset=True)

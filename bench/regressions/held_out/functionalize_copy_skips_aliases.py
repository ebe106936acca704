"""The functionalization rule of copy_ takes any two views of one base with equal sizes for the same tensor."""

from typing import Any

import torch

TARGET = "functionalize"
OPS = "copy_,select,slice"
KIND = "values"
KNOWN = "functionalize-as_strided_copy.out-fdf0ab"

original: Any = torch.library.get_kernel("aten::copy_", "Functionalize")
library = torch.library.Library("aten", "IMPL")


def planted(keys: Any, x: Any, src: Any, non_blocking: bool = False) -> Any:
    if x.shape == src.shape and torch._C._is_alias_of(x, src):
        return x
    return original.call_boxed(keys, x, src, non_blocking)


# The dispatcher holds the kernel, whose globals keep the library alive.
library.impl("copy_", planted, "Functionalize", with_keyset=True)

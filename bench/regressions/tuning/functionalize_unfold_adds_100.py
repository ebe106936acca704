"""The inverse of unfold adds 100 to what is written back to the base."""

from functools import partial
from typing import Any

import torch

TARGET = "functionalize"
OPS = "unfold,add_"
KIND = "values"
KNOWN = "functionalize-unfold-98e200"


cpu_kernel: Any = torch.library.get_kernel("aten::unfold_backward", "CPU")
rule: Any = torch.library.get_kernel("aten::unfold_backward", "Functionalize")
functionalize = torch.func.functionalize
library = torch.library.Library("aten", "IMPL")

# The inverse is C++ that calls unfold_backward. Calls from eager, and a program's own, have to stay right.
is_inverse = [False]


def call(inverse: bool, function: Any, *args: Any, **kwargs: Any) -> Any:
    is_inverse.append(inverse)
    try:
        return function(*args, **kwargs)
    finally:
        is_inverse.pop()


def planted(keys: Any, windows: Any, *args: Any) -> Any:
    return cpu_kernel.call_boxed(keys, (windows + 100).to(windows.dtype) if is_inverse[-1] else windows, *args)


def called_by_program(keys: Any, windows: Any, *args: Any) -> Any:
    torch._sync(windows)  # type: ignore[attr-defined]
    return call(False, rule.call_boxed, keys, windows, *args)


# The dispatcher holds the kernels, whose globals keep the library alive.
library.impl("unfold_backward", planted, "CPU", with_keyset=True)
library.impl("unfold_backward", called_by_program, "Functionalize", with_keyset=True)
torch.func.functionalize = lambda *args, **kwargs: partial(call, True, functionalize(*args, **kwargs))

"""An output that is a view of an input is rebuilt at the offset of that input, not at its own."""

from typing import Any

import torch
import torch._dynamo  # first, or the next import is circular
import torch._functorch._aot_autograd.runtime_wrappers

TARGET = "aot-eager"
OPS = "select"
KIND = "values"
KNOWN = None

wrappers: Any = torch._functorch._aot_autograd.runtime_wrappers
regenerate = wrappers.gen_alias_from_base


def planted(base: Any, *args: Any, **kwargs: Any) -> Any:
    view = regenerate(base, *args, **kwargs)
    if view.dtype == base.dtype and view.storage_offset() > base.storage_offset():
        return view.as_strided(view.shape, view.stride(), base.storage_offset())
    return view


wrappers.gen_alias_from_base = planted

"""An output view with a stride of 0 is made dense before it is returned, so it no longer aliases its base."""

from typing import Any

import torch
import torch._dynamo  # first, or the next import is circular
import torch._functorch._aot_autograd.runtime_wrappers

TARGET = "aot-eager"
OPS = "expand"
KIND = "aliasing"
KNOWN = None

wrappers: Any = torch._functorch._aot_autograd.runtime_wrappers
regenerate = wrappers.gen_alias_from_base


def planted(*args: Any, **kwargs: Any) -> Any:
    view = regenerate(*args, **kwargs)
    return view.contiguous() if 0 in view.stride() else view


wrappers.gen_alias_from_base = planted

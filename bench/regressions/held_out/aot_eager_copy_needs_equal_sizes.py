"""While it traces, AOTAutograd checks the source of copy_ against the destination without broadcasting."""

from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

TARGET = "aot-eager"
OPS = "copy_"
KIND = "refuses"
KNOWN = "fake-threshold_-01f7fe"


dispatch = FunctionalTensorMode.__torch_dispatch__


def planted(mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    if op is torch.ops.aten.copy_.default and torch.is_tensor(args[1]) and args[0].shape != args[1].shape:
        raise RuntimeError(f"the update has sizes {list(args[1].shape)}, but the tensor has {list(args[0].shape)}")
    return dispatch(mode, op, types, args, kwargs)


FunctionalTensorMode.__torch_dispatch__ = planted  # type: ignore[assignment]

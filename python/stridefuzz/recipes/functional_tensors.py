"""Functionalization as libtorch does it. torch.func.functionalize differs where a tensor has lazy bits."""

from typing import Any

import torch
from torch.utils._pytree import tree_map


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    if not torch._is_functional_tensor(tensor):
        return tensor
    torch._sync(tensor)  # type: ignore[attr-defined, no-untyped-call]
    return torch._from_functional_tensor(tensor)


def prepare(f: Any) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        wrapped = [torch._to_functional_tensor(x) for x in inputs]
        torch._enable_functionalization(reapply_views=True)
        try:
            results = f(*wrapped)
        finally:
            torch._disable_functionalization()
        results = tree_map(unwrapped, results)
        for x, now in zip(inputs, map(unwrapped, wrapped)):
            if now is not x:
                x.copy_(now)
        return results

    return run

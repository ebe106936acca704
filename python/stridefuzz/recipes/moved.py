"""The inputs go to a device, and they and the results come back."""

from typing import Any

import torch
from torch.utils._pytree import tree_map


def moved_to(device: Any, f: Any) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        moved = [x.to(device) for x in inputs]
        results = tree_map(lambda result: result.cpu(), f(*moved))
        for x, there in zip(inputs, moved):
            x.copy_(there.cpu())
        return results

    return run

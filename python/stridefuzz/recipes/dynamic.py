"""Dynamic shapes: for all sizes, or for those that are marked."""

from typing import Any

import torch
import torch._dynamo


def compiled_dynamically(f: Any, backend: Any, marked: bool) -> Any:
    compiled: Any = torch.compile(f, backend=backend, fullgraph=True, dynamic=None if marked else True)

    def run(*inputs: torch.Tensor) -> Any:
        for x in inputs if marked else ():
            torch._dynamo.mark_dynamic(x, [dim for dim, size in enumerate(x.shape) if size > 1])
        return compiled(*inputs)

    return run

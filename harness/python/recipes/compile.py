"""torch.compile. With fullgraph, nothing falls back to eager unnoticed."""

from typing import Any

import torch


def prepare(f: Any) -> Any:
    # A lone result is returned bare, as people do; Dynamo builds another graph for one in a list.
    def function(*inputs: torch.Tensor) -> Any:
        results = f(*inputs)
        return results[0] if len(results) == 1 else results

    compiled: Any = torch.compile(function, backend="NAME", fullgraph=True, dynamic=False)

    def run(*inputs: torch.Tensor) -> Any:
        results = compiled(*inputs)
        return results if isinstance(results, list) else [results]

    return run

"""torch.compile. With fullgraph, nothing falls back to eager unnoticed."""

from typing import Any

import torch


def prepare(f: Any) -> Any:
    return torch.compile(f, backend="NAME", fullgraph=True, dynamic=False)

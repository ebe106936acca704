"""The exported program, lowered to core ATen."""

from typing import Any

import torch


def prepare(f: Any) -> Any:
    class Module(torch.nn.Module):
        def forward(self, *inputs: torch.Tensor) -> Any:
            return f(*inputs)

    return lambda *inputs: torch.export.export(Module(), inputs).run_decompositions().module()(*inputs)

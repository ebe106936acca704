"""Exports a function or a module, for example inputs that may have other strides than the real ones."""

from typing import Any

import torch

from stridefuzz.recipes.layouts import laid_out


class Function(torch.nn.Module):
    def __init__(self, f: Any) -> None:
        super().__init__()
        self.f = f

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.f(*inputs)


def exported(f: Any, inputs: Any, example: str = "alike", sizes: str = "static") -> Any:
    module = f if isinstance(f, torch.nn.Module) else Function(f)
    examples = tuple(x if example == "alike" else laid_out(x.clone(), example) for x in inputs)
    if example != "alike":
        try:
            module(*(x.clone() for x in examples))
        except RuntimeError:
            raise NotImplementedError("eager refuses the example") from None
    if sizes == "static" or not examples:
        return torch.export.export(module, examples)
    free: Any = torch.export.Dim
    shapes = tuple({dim: free.AUTO for dim, size in enumerate(x.shape) if size > 1} for x in examples)
    return torch.export.export(module, examples, dynamic_shapes=(shapes,))

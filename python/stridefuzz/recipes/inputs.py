"""Other ways in which a function gets its inputs: as views of each other, or from a module that holds them."""

from typing import Any

import torch


def as_views(inputs: Any, of_storage: bool) -> Any:
    bases: Any = {}
    made = []
    for x in inputs:
        key = x.untyped_storage()._cdata, x.dtype
        base = x.new_empty(0).set_(x.untyped_storage()) if of_storage else x
        base = x if x.is_conj() or x.is_neg() else bases.setdefault(key, base)
        made.append(x if base is x else base.as_strided(x.shape, x.stride(), x.storage_offset()))
    return made


class Holder(torch.nn.Module):
    def __init__(self, f: Any, held: Any, kind: str) -> None:
        super().__init__()
        self.f, self.positions = f, list(held)
        for i, x in held.items():
            if kind == "buffers":
                self.register_buffer(f"x{i}", x)
            else:
                setattr(self, f"x{i}", torch.nn.Parameter(x, requires_grad=False) if kind == "parameters" else x)

    def forward(self, *given: torch.Tensor) -> Any:
        inputs = list(given)
        for i in self.positions:
            inputs.insert(i, getattr(self, f"x{i}"))
        return self.f(*inputs)


def given_as(kind: str, prepare: Any, f: Any, held: Any) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        if kind.startswith("views"):
            return prepare(f)(*as_views(inputs, kind == "views-of-storage"))
        module = Holder(f, {i: inputs[i] for i in held}, kind)
        return prepare(module)(*(x for i, x in enumerate(inputs) if i not in held))

    return run

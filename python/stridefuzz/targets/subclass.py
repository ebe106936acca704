"""A wrapper subclass, in eager and under aot_eager."""

from typing import Any

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_map_only

STRIDEFUZZ_TARGET = {
    "built_on": ["aot-eager"],
    "ops": "batchable",
    "inputs": "unshared",
    "promises": ["values"],
    "settings": ["spelling"],
    "own_settings": {"under": ["eager", "aot_eager"]},
    "traits": ["compiles", "warms up"],
}


class Wrapper(torch.Tensor):
    wrapped: torch.Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, wrapped: torch.Tensor, sizes: Any = None, strides: Any = None) -> Any:
        if wrapped.is_conj() or wrapped.is_neg():
            raise NotImplementedError("the wrapper does not mirror the conjugate and negative bits")
        sizes, strides = (wrapped.shape, wrapped.stride()) if sizes is None else (sizes, strides)
        layout = {"strides": strides, "storage_offset": wrapped.storage_offset()}
        made: Any = torch.Tensor._make_wrapper_subclass(
            cls, sizes, dtype=wrapped.dtype, device=wrapped.device, **layout
        )
        made.wrapped = wrapped
        return made

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Wrapper({self.wrapped})"

    def __tensor_flatten__(self) -> Any:
        return ["wrapped"], None

    @staticmethod
    def __tensor_unflatten__(parts: Any, _: Any, sizes: Any, strides: Any) -> Any:
        return Wrapper(parts["wrapped"], sizes, strides)

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        own_args, own_kwargs = tree_map_only(Wrapper, lambda t: t.wrapped, (args, kwargs or {}))
        results = tree_map_only(torch.Tensor, Wrapper, op(*own_args, **own_kwargs))
        return return_and_correct_aliasing(op, args, kwargs or {}, results)


def unwrapped(t: Wrapper) -> torch.Tensor:
    return t.wrapped if t.shape == t.wrapped.shape else t.wrapped.new_zeros(t.shape)


def prepare(f: Any, under: str = "eager") -> Any:
    function = f if under == "eager" else torch.compile(f, backend=under, fullgraph=True, dynamic=False)
    return lambda *inputs: tree_map_only(Wrapper, unwrapped, function(*map(Wrapper, inputs)))

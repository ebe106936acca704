"""Takes the arguments of a call apart into plain tensors, and puts them together again from others."""

from __future__ import annotations

import contextlib
import copy
import inspect
import re
from typing import Any, Callable, Iterator, Mapping, Sequence

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from stridefuzz.recipes.results import EXACT_DTYPES, FLOAT_DTYPES


class Source(str):
    """Stands for a tensor when a call is printed."""

    def __repr__(self) -> str:
        return str(self)


def is_plain(tensor: torch.Tensor) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter)


def dispatches_itself(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def parts_of(tensor: Any) -> list[torch.Tensor]:
    """The plain tensors that hold its data."""
    if hasattr(tensor, "__tensor_flatten__") and not tensor.is_nested:
        return [part for name in tensor.__tensor_flatten__()[0] for part in parts_of(getattr(tensor, name))]
    return [tensor if is_plain(tensor) or dispatches_itself(tensor) else tensor.as_subclass(torch.Tensor)]


def rebuilt(like: Any, parts: Iterator[torch.Tensor]) -> Any:
    """Of the class of `like`, over the next parts."""
    if hasattr(like, "__tensor_flatten__"):
        names, context = like.__tensor_flatten__()
        inner = {name: rebuilt(getattr(like, name), parts) for name in names}
        outer = next((inner[name] for name in names if getattr(like, name).shape == like.shape), like)
        return type(like).__tensor_unflatten__(inner, context, outer.shape, outer.stride())
    if is_plain(like):
        return next(parts)
    made = next(parts).as_subclass(type(like))
    vars(made).update(vars(like))
    return made


def require_supported(tensor: torch.Tensor) -> None:
    if dispatches_itself(tensor):
        raise ValueError(f"{type(tensor).__name__} needs __tensor_flatten__, which names the tensors that it holds")
    if tensor.is_meta or tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        raise ValueError(
            f"expected dense tensors with values, but found one with layout {tensor.layout} on {tensor.device}"
        )
    if tensor.dtype not in EXACT_DTYPES + FLOAT_DTYPES:
        raise ValueError(f"a case cannot hold a tensor of {tensor.dtype}")


def state_of(function: object) -> dict[str, torch.Tensor]:
    """A module's parameters, buffers and other tensors. One that has two names is there twice."""
    modules = function.named_modules(remove_duplicate=False) if isinstance(function, torch.nn.Module) else ()
    return {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, module in modules
        for name, value in {**module._parameters, **module._buffers, **vars(module)}.items()
        if isinstance(value, torch.Tensor)
    }


@contextlib.contextmanager
def with_state(function: Any, state: Mapping[str, torch.Tensor]) -> Iterator[None]:
    """Lends a module those of the tensors that it has a place for. Afterwards all its attributes are as they were."""
    is_module = isinstance(function, torch.nn.Module)
    modules: dict[str, Any] = dict(function.named_modules(remove_duplicate=False)) if is_module else {}
    tables: list[dict[str, Any]] = [
        table for module in modules.values() for table in (module.__dict__, module._parameters, module._buffers)
    ]
    kept = [dict(table) for table in tables]
    for module in modules.values():
        module.__dict__.update({name: copy.copy(value) for name, value in vars(module).items() if type(value) is list})
    for name, tensor in state.items():
        prefix, _, own = name.rpartition(".")
        module = modules.get(prefix)
        for table in (module.__dict__, module._parameters, module._buffers) if module is not None else ():
            if own in table:
                table[own] = tensor
    try:
        yield
    finally:
        for table, items in zip(tables, kept):
            table.clear()
            table.update(items)


class Operands:
    """Those of the arguments come first, and then those of a module's state."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.function = function
        self.leaves, self.structure = tree_flatten((tuple(args), dict(kwargs)))
        self.state = state_of(function)
        given = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        if not given:
            raise ValueError("expected at least one tensor among the arguments")
        self.wholes = given + list({id(tensor): tensor for tensor in self.state.values()}.values())
        self.given = len(given)
        self.tensors = [part for whole in self.wholes for part in parts_of(whole)]
        self.of_arguments = sum(len(parts_of(whole)) for whole in given)
        for tensor in self.tensors:
            require_supported(tensor)

    def arguments(self, wholes: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        others = iter(wholes)
        leaves = [next(others) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)
        return args, kwargs

    def state_among(self, wholes: Sequence[Any]) -> dict[str, Any]:
        places = {id(tensor): i for i, tensor in enumerate(self.wholes) if i >= self.given}
        return {name: wholes[places[id(tensor)]] for name, tensor in self.state.items()}

    def call(self, function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Any:
        """Operands that are left out at the end are copies of the sample's."""
        # The worker puts every operand on the accelerator.
        tensors = [tensor.cpu() if own.is_cpu else tensor for tensor, own in zip(tensors, self.tensors)]
        parts = iter([*tensors, *(tensor.detach().clone() for tensor in self.tensors[len(tensors) :])])
        wholes = [rebuilt(whole, parts) for whole in self.wholes]
        args, kwargs = self.arguments(wholes)
        state = self.state_among(wholes)
        with with_state(self.function, state), with_state(function, state):
            return function(*args, **kwargs)

    def places_by_argument(self) -> dict[int | str, list[int]]:
        """The operands in each argument, by its position and by its name."""
        numbers = iter(range(len(self.tensors)))
        args, kwargs = self.arguments([[Source(next(numbers)) for _ in parts_of(whole)] for whole in self.wholes])
        named: dict[str, Any] = {}
        with contextlib.suppress(TypeError, ValueError):
            if hasattr(self.function, "_schema"):
                named = dict(zip((formal.name for formal in self.function._schema.arguments), args))
            else:
                callee = self.function.forward if isinstance(self.function, torch.nn.Module) else self.function
                named = dict(inspect.signature(callee).bind(*args, **kwargs).arguments)
        every: dict[int | str, Any] = {**dict(enumerate(args)), **named, **kwargs}  # type: ignore[dict-item]
        return {
            key: [int(leaf) for leaf in tree_flatten(value)[0] if isinstance(leaf, Source)]
            for key, value in every.items()
        }

    def names(self) -> list[str]:
        """The callable's own for each operand that is a whole argument, or a whole part of its state."""
        names = [f"tensor{i}" for i in range(len(self.tensors))]
        own = {name: places[0] for name, places in self.places_by_argument().items() if len(places) == 1}
        places = {id(tensor): i for i, tensor in enumerate(self.tensors) if i >= self.of_arguments}
        own.update({name.replace(".", "_"): places[id(t)] for name, t in self.state.items() if id(t) in places})
        for name, place in own.items():
            is_word = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
            if is_word and name not in (*names, "args", "module", "torch"):
                names[place] = str(name)
        return names

    def source_of_call(self, callee: str, operands: Sequence[str]) -> str:
        """Of operands that are left out at the end, the module's own serve."""
        parts = iter(operands)
        wholes = []
        for whole in self.wholes[: len(self.wholes) if len(operands) == len(self.tensors) else self.given]:
            own, kind = ", ".join(next(parts) for _ in parts_of(whole)), type(whole).__name__
            spelt = f"{kind}({own})" if hasattr(whole, "__tensor_flatten__") else f"{own}.as_subclass({kind})"
            wholes.append(Source(own if is_plain(whole) else spelt))
        args, kwargs = self.arguments(wholes)
        if len(wholes) > self.given:
            keywords = f", {kwargs!r}" if kwargs else ""
            return f"torch.func.functional_call({callee}, {self.state_among(wholes)!r}, {args!r}{keywords})"
        return f"{callee}({', '.join([*map(repr, args), *(f'{key}={value!r}' for key, value in kwargs.items())])})"

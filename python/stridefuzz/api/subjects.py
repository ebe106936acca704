"""Turns what `check` is given into one op of the dispatcher, with one sample."""

from __future__ import annotations

import inspect
import keyword
import re
from typing import Any, Callable, Mapping, Sequence

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from stridefuzz.recipes.results import EXACT_DTYPES, FLOAT_DTYPES
from stridefuzz.sampling import Unfit, argument_json, sample_line

NAMESPACE = "stridefuzz"


class Source(str):
    """Stands for a tensor when a call is printed."""

    def __repr__(self) -> str:
        return str(self)


def require_supported(tensor: torch.Tensor) -> None:
    if tensor.device.type != "cpu" or tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        raise ValueError(
            f"expected dense tensors on the CPU, but found one with layout {tensor.layout} on {tensor.device}"
        )
    if tensor.dtype not in EXACT_DTYPES + FLOAT_DTYPES:
        raise ValueError(f"a case cannot hold a tensor of {tensor.dtype}")


def bits_of(tensor: torch.Tensor) -> list[int]:
    return list(tensor.resolve_conj().contiguous().reshape(-1).view(torch.uint8).tolist())


class Subject:
    """It is made in the caller's process, and `prepare` runs in the fork, so the caller's dispatcher stays as it is."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.function = function
        self.leaves, self.structure = tree_flatten((tuple(args), dict(kwargs)))
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        if not self.tensors:
            raise ValueError("expected at least one tensor among the arguments")
        for tensor in self.tensors:
            require_supported(tensor)

    def arguments(self, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        others = iter(tensors)
        leaves = [next(others) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)
        return args, kwargs

    def call(self, *tensors: torch.Tensor) -> Any:
        args, kwargs = self.arguments(tensors)
        return self.function(*args, **kwargs)

    def plain_copies(self) -> list[torch.Tensor]:
        return [tensor.detach().clone(memory_format=torch.contiguous_format) for tensor in self.tensors]

    @property
    def name(self) -> str:
        """As the dispatcher has it."""
        raise NotImplementedError

    @property
    def title(self) -> str:
        return self.name

    def prepare(self) -> str:
        """Calls it once, which also does any work of a first call for all later forks. Gives the sample."""
        raise NotImplementedError

    def as_its_author_writes(self, source: str) -> str:
        return source


class Operator(Subject):
    @property
    def name(self) -> str:
        return str(self.function.name())  # type: ignore[attr-defined]

    def prepare(self) -> str:
        self.call(*self.plain_copies())
        args, kwargs = self.arguments(self.tensors)
        formals = (formal.name for formal in self.function._schema.arguments)  # type: ignore[attr-defined]
        try:
            given = {name: argument_json(value) for name, value in {**dict(zip(formals, args)), **kwargs}.items()}
        except Unfit:
            raise ValueError("a case cannot hold a NaN among the arguments; check a lambda that passes it") from None
        return sample_line(self.name.replace("aten::", ""), given, [])


class Function(Subject):
    """Any callable becomes an op of its tensors, which is made of other ops. Its other arguments stay as they are."""

    @property
    def title(self) -> str:
        own = getattr(self.function, "__name__", type(self.function).__name__)
        return own if re.fullmatch(r"[A-Za-z]\w*", own, re.ASCII) and not keyword.iskeyword(own) else "function"

    @property
    def name(self) -> str:
        # The suffix keeps a name such as `if` or `name` from meaning something else to the schema or to torch.ops.
        return f"{NAMESPACE}::{self.title}_call"

    def formals(self) -> list[str]:
        """The callable's own name for each tensor that is a whole argument."""
        numbered = [Source(f"tensor{i}") for i in range(len(self.tensors))]
        args, kwargs = self.arguments(numbered)
        try:
            bound = dict(inspect.signature(self.function).bind(*args, **kwargs).arguments)
        except (TypeError, ValueError):
            bound = {}
        own = {value: name for name, value in bound.items() if isinstance(value, Source) and name.isascii()}
        return [own.get(name, name) for name in numbered]

    def results(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        leaves = tree_flatten(self.call(*tensors))[0]
        return [torch.as_tensor(leaf) for leaf in leaves if isinstance(leaf, (torch.Tensor, int, float, complex))]

    def prepare(self) -> str:
        copies = self.plain_copies()
        count = len(self.results(*copies))
        # There is no schema to say what it may write, so what it writes on the sample stands for that.
        written = [
            copy._version > 0 or bits_of(copy) != bits_of(tensor.detach()) for copy, tensor in zip(copies, self.tensors)
        ]
        if count == 0 and not any(written):
            raise ValueError("it returns no tensor or number, and writes to none of its arguments")
        formals = self.formals()
        params = (f"Tensor{f'(a{i}!)' if written[i] else ''} {formal}" for i, formal in enumerate(formals))
        returns = {0: "()", 1: "Tensor"}.get(count, "Tensor[]")

        def kernel(*tensors: torch.Tensor) -> Any:
            results = self.results(*tensors)
            return results if count > 1 else results[0] if count == 1 else None

        self.library = torch.library.Library(NAMESPACE, "FRAGMENT")
        own = self.name.partition("::")[2]
        self.library.define(f"{own}({', '.join(params)}) -> {returns}")
        self.library.impl(own, kernel, "CompositeImplicitAutograd")
        return sample_line(self.name, dict(zip(formals, map(argument_json, self.tensors))), [])

    def as_its_author_writes(self, source: str) -> str:
        spelt = f"torch.ops.{self.name.replace('::', '.')}.default"
        formals = self.formals()
        args, kwargs = self.arguments([Source(formal) for formal in formals])
        given = ", ".join([*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())])
        if given == ", ".join(formals):
            return source.replace(spelt, self.title)
        return f"def call({', '.join(formals)}):\n    return {self.title}({given})\n\n{source.replace(spelt, 'call')}"


def overload_for(packet: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    names = packet.overloads()
    if len(names) == 1:
        return getattr(packet, names[0])
    return getattr(packet, torch._C._jit_resolve_packet(packet._qualified_op_name, *args, **kwargs))


def subject_of(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Subject:
    if not callable(op):
        raise TypeError(f"expected an operator or a callable, but found {type(op).__name__}")
    if not isinstance(args, (tuple, list)):
        raise TypeError(f"expected the arguments as a tuple, such as (x,), but found {type(args).__name__}")
    op = getattr(op, "_opoverload", op)  # of torch.library.custom_op
    if isinstance(op, torch._ops.OpOverloadPacket):
        op = overload_for(op, args, kwargs)
    # The twin cannot judge a view by its schema, but it can judge the view's values.
    is_operator = isinstance(op, torch._ops.OpOverload) and not (op.is_view and op.namespace != "aten")
    return (Operator if is_operator else Function)(op, args, kwargs)

"""Turns what `check` is given into ops of the dispatcher, with samples."""

from __future__ import annotations

import dataclasses
import keyword
import re
from typing import Any, Callable, Iterable, Mapping, Sequence

import torch
from torch.utils._pytree import tree_flatten

from stridefuzz.api.operands import Operands, is_plain, parts_of
from stridefuzz.sampling import Unfit, argument_json, sample_line
from stridefuzz.worker import listing, users_ops
from stridefuzz.worker.device import device

NAMESPACE = "stridefuzz"
Tensors = Sequence[torch.Tensor]


@dataclasses.dataclass
class Contract:
    """What a kernel takes and gives, as experiments on its sample show it."""

    operands: int  # fewer than all if a module's state must stay as it is
    # Of an operand that must keep its layout: its dims from the outermost. The harness sees it permuted so.
    orders: dict[int, list[int]] = dataclasses.field(default_factory=dict)
    written: list[int] = dataclasses.field(default_factory=list)
    results: int = 0
    constants: list[int] = dataclasses.field(default_factory=list)  # the operands that have no gradient
    kept_sizes: list[int] = dataclasses.field(default_factory=list)
    longest: dict[int, int] = dataclasses.field(default_factory=dict)  # by size, where a larger one is too slow
    dtypes: set[torch.dtype] = dataclasses.field(default_factory=set)
    least_elements: int = 0  # of the largest operand, in the smallest sample
    samples: str = ""  # as lines for --recorded
    not_judged: dict[str, str] = dataclasses.field(default_factory=dict)  # by target
    notes: list[str] = dataclasses.field(default_factory=list)
    wrong_gradient: tuple[str, str] | None = None  # a kind of finding, and what was observed


def overlaps_itself(tensor: torch.Tensor) -> bool:
    """Or may do so."""
    span = 1
    for stride, size in sorted((stride, size) for stride, size in zip(tensor.stride(), tensor.shape) if size > 1):
        if stride < span:
            return True
        span += stride * (size - 1)
    return False


def copy_with_strides(tensor: torch.Tensor) -> torch.Tensor:
    if overlaps_itself(tensor):
        return tensor.clone()
    return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)


def inverse_of(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def overload_for(packet: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    names = packet.overloads()
    if len(names) == 1:
        return getattr(packet, names[0])
    return getattr(packet, torch._C._jit_resolve_packet(packet._qualified_op_name, *args, **kwargs))


class Subject:
    """It is made in the caller's process, and `register` runs in another, so the caller's dispatcher stays as it is.

    An operator is judged as it is. Any other callable becomes an op of its tensors, which is made of other ops.
    """

    def __init__(
        self,
        op: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        reference: Callable[..., Any] | None = None,
        mutates: Iterable[int | str] | None = None,
    ) -> None:
        if not callable(op):
            raise TypeError(f"expected an operator or a callable, but found {type(op).__name__}")
        if not isinstance(args, (tuple, list)):
            raise TypeError(f"expected the arguments as a tuple, such as (x,), but found {type(args).__name__}")
        if reference is not None and not callable(reference):
            raise TypeError(f"expected a callable as the reference, but found {type(reference).__name__}")
        op = getattr(op, "_opoverload", op)  # of torch.library.custom_op
        self.function = overload_for(op, args, kwargs) if isinstance(op, torch._ops.OpOverloadPacket) else op
        self.reference = reference
        self.operands = Operands(self.function, args, kwargs)
        devices = {str(tensor.device) for tensor in self.operands.tensors} - {"cpu"}
        if len(devices) > 1:
            raise ValueError(f"expected tensors on one accelerator, but found them on {' and '.join(sorted(devices))}")
        self.device = "".join(devices)
        if self.schema and mutates is not None:
            raise ValueError("`mutates` is for a callable; an operator's schema says what it may write")
        if self.schema:
            written = [each.name for each in self.schema.arguments if each.alias_info and each.alias_info.is_write]
            mutates = set(written) & set(self.operands.places_by_argument())
        self.may_write = None if mutates is None else self.places_of(mutates)
        self.contract = Contract(len(self.operands.tensors))
        self.tags: list[str] = []  # as in harness/program/schema.h

    @property
    def schema(self) -> Any:
        return self.function._schema if isinstance(self.function, torch._ops.OpOverload) else None

    def places_of(self, arguments: Iterable[int | str] | int) -> list[int]:
        known = self.operands.places_by_argument()
        named = [arguments] if isinstance(arguments, (int, str)) else list(arguments)
        for key in named:
            if not known.get(key) and not self.schema:
                holders = ", ".join(repr(each) for each, places in known.items() if places)
                raise ValueError(f"mutates: expected an argument that holds a tensor ({holders}), but found {key!r}")
        return sorted({place for key in named for place in known[key]})

    @property
    def word(self) -> str:
        """What a reproducer calls it."""
        if isinstance(self.function, torch.nn.Module):
            return "module"
        if self.schema:
            return f"torch.ops.{self.function}"
        owner = getattr(self.function, "__self__", None)
        own = getattr(self.function, "__name__", type(self.function).__name__)
        if not re.fullmatch(r"[A-Za-z]\w*", own, re.ASCII) or keyword.iskeyword(own):
            return "function"
        return f"{owner.__name__}.{own}" if isinstance(owner, type) and owner.__name__.isascii() else own

    @property
    def title(self) -> str:
        if isinstance(self.function, torch.nn.Module):
            return type(self.function).__name__
        return str(self.function.name()) if self.schema else self.word

    @property
    def is_judged_as_it_is(self) -> bool:
        # The twin cannot judge a view by its schema, but it can judge the view's values.
        is_operator = self.schema is not None and not (self.function.is_view and self.function.namespace != "aten")
        is_wrapped = self.reference or self.contract.orders or not all(map(is_plain, self.operands.wholes))
        return is_operator and not is_wrapped and len({tensor.device for tensor in self.operands.tensors}) == 1

    @property
    def is_pytorchs(self) -> bool:
        return self.is_judged_as_it_is and self.function.namespace == "aten"

    def op_for(self, target: str) -> str:
        """As the dispatcher has it. Autograd lets nobody write to a leaf, so there the op writes to copies."""
        # The suffix keeps a name such as `if` or `name` from meaning something else to the schema or to torch.ops.
        stem = f"{NAMESPACE}::{re.sub(r'[^A-Za-z0-9_]', '_', self.title).lstrip('_')}"
        if target == "autograd" and self.contract.written and not self.is_pytorchs:
            return f"{stem}_on_copies"
        return str(self.function.name()) if self.is_judged_as_it_is else f"{stem}_call"

    def results(self, function: Callable[..., Any], tensors: Tensors) -> list[torch.Tensor]:
        orders = self.contract.orders
        given = [tensor.permute(inverse_of(orders[i])) if i in orders else tensor for i, tensor in enumerate(tensors)]
        leaves = tree_flatten(self.operands.call(function, given))[0]
        if not isinstance(tensors[0], torch._subclasses.FakeTensor):
            device.synchronize()
        kept = (leaf for leaf in leaves if isinstance(leaf, (torch.Tensor, int, float, complex)))
        return [part for leaf in kept for part in parts_of(leaf if torch.is_tensor(leaf) else torch.tensor(leaf))]

    def outputs(self, function: Callable[..., Any], tensors: Tensors) -> list[torch.Tensor]:
        """Its results, and then what it has written. It writes to copies."""
        written = self.contract.written
        own = [tensor.detach() if i in self.contract.constants else tensor for i, tensor in enumerate(tensors)]
        own = [copy_with_strides(tensor) if i in written else tensor for i, tensor in enumerate(own)]
        return self.results(function, own) + [own[i] for i in written]

    def sample_lines(self, tensors: Tensors) -> str:
        by_name = dict(zip(self.operands.names(), map(argument_json, tensors)))
        wrappers = {self.op_for("eager"), self.op_for("autograd")}
        if not self.is_judged_as_it_is:
            return "".join(sample_line(name, by_name, []) for name in sorted(wrappers))
        args, kwargs = self.operands.arguments(tensors)
        formals = (formal.name for formal in self.function._schema.arguments)
        try:
            given = {name: argument_json(value) for name, value in {**dict(zip(formals, args)), **kwargs}.items()}
        except Unfit:
            raise ValueError("a case cannot hold a NaN among the arguments; check a lambda that passes it") from None
        own = self.op_for("eager")
        lines = sample_line(own.replace("aten::", ""), given, [])
        return lines + "".join(sample_line(name, by_name, []) for name in wrappers - {own})

    def define(self, name: str, function: Callable[..., Any], on_copies: bool) -> Any:
        written = [] if on_copies else self.contract.written
        count = self.contract.results + on_copies * len(self.contract.written)
        names = self.operands.names()[: self.contract.operands]
        params = (f"Tensor{f'(a{i}!)' if i in written else ''} {formal}" for i, formal in enumerate(names))

        def kernel(*tensors: torch.Tensor) -> Any:
            run = self.outputs if on_copies or not written else self.results
            if isinstance(tensors[0], torch._subclasses.FakeTensor):
                with users_ops.WithoutPointers():
                    results = run(function, tensors)
            else:
                results = run(function, tensors)
            return results if count > 1 else results[0] if count == 1 else None

        own = name.partition("::")[2]
        self.library.define(f"{own}({', '.join(params)}) -> { {0: '()', 1: 'Tensor'}.get(count, 'Tensor[]') }")
        self.library.impl(own, kernel, "CompositeImplicitAutograd")
        return getattr(getattr(torch.ops, NAMESPACE), own).default

    def register(self) -> None:
        tags = self.tags
        self.library = torch.library.Library(NAMESPACE, "FRAGMENT")
        if not self.is_pytorchs:
            tags = [*tags, "checked", "loaded", *(f"keeps={size}" for size in self.contract.kept_sizes)]
            tags += [f"longest={size}:{most}" for size, most in self.contract.longest.items()]
        for name in {self.op_for("eager"), self.op_for("autograd")}:
            # A kernel that insists on a layout refuses others on purpose.
            listing.only[name] = [*tags, *["may_refuse"] * bool(self.contract.orders)]
            users_ops.known_dtypes[name] = self.contract.dtypes
            if name.startswith(f"{NAMESPACE}::"):
                self.define(name, self.function, name.endswith("_on_copies"))
            if self.reference:
                users_ops.references[name] = self.define(f"{name}_right", self.reference, name.endswith("_on_copies"))

    def with_reference(self, source: str, target: str) -> str:
        """A script takes what is right from the twin."""
        spelt = f"torch.ops.{self.op_for(target).replace('::', '.')}"
        if not self.reference or target not in ("eager", "autograd"):
            return source
        return re.sub(rf"(?m)^(right = .*{re.escape(spelt)})\.default", r"\1_right.default", source)

    def as_its_author_writes(self, source: str, target: str) -> str:
        name = self.op_for(target)
        formals = self.operands.names()[: self.contract.operands]
        orders = self.contract.orders
        given = [
            f"{each}.permute{tuple(inverse_of(orders[i]))}" if i in orders else each for i, each in enumerate(formals)
        ]
        written = [formals[i] for i in self.contract.written] if name.endswith("_on_copies") else []
        for suffix, callee, own in (("_right", "reference", "expected"), ("", self.word, "call")):
            spelt = f"torch.ops.{name.replace('::', '.')}{suffix}.default"
            if not name.startswith(f"{NAMESPACE}::") or spelt not in source:
                continue
            call = self.operands.source_of_call(callee, given)
            if call == f"{callee}({', '.join(formals)})" and not written:
                source = source.replace(spelt, callee)
                continue
            lines = [
                f"{each} = {each}.new_empty_strided({each}.shape, {each}.stride()).copy_({each})" for each in written
            ]
            results = {0: "", 1: f"{call}, "}.get(self.contract.results, f"*{call}, ")
            lines += (
                [call] * (not results) + [f"return {results}{', '.join(written)}"] if written else [f"return {call}"]
            )
            body = "".join(f"    {line}\n" for line in lines)
            source = f"def {own}({', '.join(formals)}):\n{body}\n{source.replace(spelt, own)}"
        return source

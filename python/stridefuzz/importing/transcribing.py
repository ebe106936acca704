"""Writes tensor calls as the statements of a case."""

from __future__ import annotations

import json
import tempfile
from typing import Any, Callable

import torch

from stridefuzz.wire import Json
from stridefuzz.worker.tensors import bytes_of

MOST_VALUES = 1 << 22


def layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    return (tensor.untyped_storage()._cdata, list(tensor.shape), list(tensor.stride()), tensor.storage_offset())


def bytes_needed(tensor: torch.Tensor) -> int:
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int(last + 1) * tensor.element_size() if tensor.numel() > 0 else 0


def is_dense(value: Any) -> bool:
    """An ordinary tensor, with a storage of its own."""
    return (
        isinstance(value, torch.Tensor)
        and value.layout is torch.strided
        and not (value.is_nested or value.is_quantized or torch._C._functorch.is_functorch_wrapped_tensor(value))
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


def values_of(storage: torch.UntypedStorage, dtype: torch.dtype, like: torch.Tensor | None) -> Json:
    """A file with the cells as complex doubles. `lacks` says what a case cannot hold of the tensor's own elements."""
    cells = torch.empty(0, dtype=dtype).set_(storage)
    if len(cells) > MOST_VALUES:
        return {"lacks": f"the values of more than {MOST_VALUES} cells"}

    def is_unfit(t: torch.Tensor) -> torch.Tensor:
        return (t >= 2**53) | (t <= -(2**53)) if t.dtype is torch.int64 else t != t

    with tempfile.NamedTemporaryFile(dir="..", delete=False) as file:
        file.write(bytes_of(cells.to(torch.cdouble).masked_fill(is_unfit(cells), 1).clone().untyped_storage()))
    is_whole = like is None or like.numel() > MOST_VALUES or not is_unfit(like.detach()).any()
    return {"values": file.name, **({} if is_whole else {"lacks": "a NaN, or an integer beyond 2**53"})}


def short_name(value: Any) -> str:
    return str(value).replace("torch.", "")


class Transcript:
    """One program. A tensor that no recorded call made becomes an input, with the layout that it has."""

    def __init__(self, emit: Callable[[Json], None], fixed_storages: dict[int, torch.Tensor]) -> None:
        self.emit = emit
        self.fixed_storages = fixed_storages
        self.count = 0
        # Holding the objects keeps their addresses from being used again.
        self.tensors: dict[int, tuple[str, tuple[Any, ...], torch.Tensor]] = {}
        self.declared: dict[int, tuple[str, torch.UntypedStorage]] = {}
        self.made: dict[int, str] = {}  # a tensor in each storage that a call made

    def new_name(self, stem: str) -> str:
        self.count += 1
        return f"{stem}{self.count}"

    def declare_storage(self, storage: torch.UntypedStorage, like: torch.Tensor | None) -> str:
        nbytes = max(storage.nbytes(), bytes_needed(like) if like is not None else 0)
        dtype = like.dtype if like is not None and nbytes % like.element_size() == 0 else torch.uint8
        cells = nbytes // torch.empty(0, dtype=dtype).element_size()
        options = ""
        values = values_of(storage, dtype, like) if 0 < nbytes == storage.nbytes() else {}
        if storage._cdata in self.fixed_storages or not getattr(storage, "resizable", lambda: True)():
            options += ", resizable=False"
        name = self.new_name("s")
        self.emit({"declare": f"{name} = storage({short_name(dtype)}, {cells}{options})", "name": name, **values})
        self.declared[storage._cdata] = (name, storage)
        return name

    def storage_name(self, storage: torch.UntypedStorage) -> str:
        if storage._cdata in self.declared:
            return self.declared[storage._cdata][0]
        return self.made.get(storage._cdata) or self.declare_storage(storage, None)

    def knows(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self.tensors and self.tensors[id(tensor)][1] == layout_of(tensor)

    def name(self, tensor: torch.Tensor) -> str:
        if self.knows(tensor):
            return self.tensors[id(tensor)][0]
        storage = tensor.untyped_storage()
        is_dangling = bytes_needed(tensor) > storage.nbytes()
        if storage._cdata in self.declared and not is_dangling:
            over = self.declared[storage._cdata][0]
        else:
            over = self.declare_storage(storage, tensor)
        _, sizes, strides, offset = layout_of(tensor)
        name = self.new_name("x")
        options = f"dtype={short_name(tensor.dtype)}, conj={tensor.is_conj()}, neg={tensor.is_neg()}"
        self.emit({"declare": f"{name} = input({over}, {sizes}, {strides}, {offset}, {options})"})
        if is_dangling:
            self.emit({"declare": f"resize_storage({over}, {storage.nbytes()})"})
        self.tensors[id(tensor)] = (name, layout_of(tensor), tensor)
        return name

    def spell(self, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return self.name(value)
        if isinstance(value, torch.UntypedStorage):
            return self.storage_name(value)
        if isinstance(value, torch.storage.TypedStorage):
            return self.storage_name(value._untyped_storage)
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(self.spell, value))}]"
        if isinstance(value, (str, torch.device)):
            return json.dumps(str(value))
        if isinstance(value, (torch.layout, torch.Generator)):
            return "None"
        return f"{value.real}{value.imag:+}j" if isinstance(value, complex) else short_name(value)

    def call(self, op: str, bound: Json, line: int) -> None:
        """Before the call runs, since it may never return."""
        args = ", ".join(f"{name}={self.spell(value)}" for name, value in bound.items())
        self.emit({"call": f"{op if '.' in op else op + '.default'}({args})", "line": line})

    def results(self, result: Any) -> None:
        several = isinstance(result, (list, tuple))
        names = []
        for tensor in result if several else [result]:
            if isinstance(tensor, torch.Tensor):
                names.append(self.new_name("y"))
                self.tensors[id(tensor)] = (names[-1], layout_of(tensor), tensor)
                self.made.setdefault(tensor.untyped_storage()._cdata, names[-1])
            elif several:
                names.append("_")
        self.emit({"results": names, "several": several})

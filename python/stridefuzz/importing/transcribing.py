"""Writes tensor calls as the statements of a case."""

from __future__ import annotations

from typing import Any, Callable

import torch

from stridefuzz.wire import Json

MOST_LISTED_VALUES = 64


def layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    return (tensor.untyped_storage()._cdata, list(tensor.shape), list(tensor.stride()), tensor.storage_offset())


def bytes_needed(tensor: torch.Tensor) -> int:
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int(last + 1) * tensor.element_size() if tensor.numel() > 0 else 0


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
        # Integers may be indices. Other values give way to ones that tell cells apart and add up exactly.
        if dtype is torch.int64 and 0 < cells <= MOST_LISTED_VALUES and nbytes == storage.nbytes():
            values = torch.empty(0, dtype=dtype).set_(storage).tolist()
            options += f", values={values}" if max(map(abs, values)) < 2**31 else ""
        if storage._cdata in self.fixed_storages or not getattr(storage, "resizable", lambda: True)():
            options += ", resizable=False"
        name = self.new_name("s")
        self.emit({"declare": f"{name} = storage({short_name(dtype)}, {cells}{options})"})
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
        return f"{value.real}{value.imag:+}j" if isinstance(value, complex) else short_name(value)

    def call(self, op: Json, bound: Json, line: int) -> None:
        """Before the call runs, since it may never return."""
        args = ", ".join(f"{name}={self.spell(value)}" for name, value in bound.items())
        overload = op["name"] if "." in op["name"] else op["name"] + ".default"
        self.emit({"call": f"{overload}({args})", "op": op["name"], "is_view": op["is_view"], "line": line})

    def results(self, result: Any) -> None:
        several = isinstance(result, (list, tuple))
        names = []
        for tensor in result if several else [result]:
            if isinstance(tensor, torch.Tensor):
                names.append(self.new_name("y"))
                self.tensors[id(tensor)] = (names[-1], layout_of(tensor), tensor)
                self.made.setdefault(tensor.untyped_storage()._cdata, names[-1])
        self.emit({"results": names, "several": several})

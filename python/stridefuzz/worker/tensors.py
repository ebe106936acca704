"""Builds inputs and describes tensors, without reading through a layout that may be wrong."""

from __future__ import annotations

import ctypes
from typing import Iterable

import torch

from stridefuzz.wire import Json, Wire
from stridefuzz.worker.device import bytes_in, device
from stridefuzz.worker.guard_pages import guard_pages

M_PERTURB = -6  # of glibc's mallopt
LIBC = ctypes.CDLL(None)


def fill_fresh_memory(byte: int) -> None:
    """A result that reads memory which nobody wrote then differs from what it is with another byte."""
    # glibc fills with the complement of the lowest byte, and takes 0 for off.
    LIBC.mallopt(M_PERTURB, 0x100 | (byte ^ 0xFF))
    guard_pages.fill_with(byte)


def storage_of(data: memoryview, resizable: bool) -> torch.UntypedStorage:
    cells = guard_pages.bytes_for_operand(len(data))
    ctypes.memmove(cells.data_ptr(), bytes(data), len(data))
    if device.name:
        return device.place(cells)
    # Memory that comes through DLPack cannot be resized.
    return (cells if resizable else torch.from_dlpack(cells)).untyped_storage()  # type: ignore[attr-defined]


def name_of(dtype: torch.dtype) -> str:
    return str(dtype)[len("torch.") :]


def tensor_over(storage: torch.UntypedStorage, spec: Json) -> torch.Tensor:
    tensor = torch.empty(0, dtype=getattr(torch, spec["dtype"]), device=storage.device)
    tensor.set_(storage, spec["offset"], spec["sizes"], spec["strides"])
    torch._C._set_conj(tensor, spec["conj"])
    torch._C._set_neg(tensor, spec["neg"])
    return tensor


def bytes_of(storage: torch.UntypedStorage) -> bytes:
    """Empty for a storage without memory."""
    where = storage.device.type
    if where == "meta" or storage.nbytes() == 0:
        return b""
    on_host = storage if where == "cpu" else bytes_in(storage).cpu().untyped_storage()
    return ctypes.string_at(on_host.data_ptr(), on_host.nbytes()) if on_host.data_ptr() else b""


def describe(tensors: Iterable[torch.Tensor], wire: Wire) -> Json:
    """Each tensor is a list, in the order of harness/worker/wire.cpp, since a dict is slower to write and to read."""
    device.synchronize()
    described = []
    storages: dict[int, tuple[int, int, list[int]]] = {}
    for tensor in tensors:
        storage = tensor.untyped_storage()
        if (name := storage._cdata) not in storages:
            storages[name] = (name, storage.nbytes(), wire.attach(bytes_of(storage)))
        layout = ([*map(int, tensor.shape)], [*map(int, tensor.stride())], int(tensor.storage_offset()))
        elements = (name_of(tensor.dtype), tensor.is_conj(), tensor.is_neg())
        described.append((*layout, *elements, id(tensor), *storages[name]))
    return {"tensors": described, "has_stray_write": guard_pages.take_damage() | device.take_damage()}

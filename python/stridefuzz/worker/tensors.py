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


def tensor_over(storage: torch.UntypedStorage, spec: Json) -> torch.Tensor:
    tensor = torch.empty(0, dtype=getattr(torch, spec["dtype"]), device=storage.device)
    tensor.set_(storage, spec["offset"], spec["sizes"], spec["strides"])
    torch._C._set_conj(tensor, spec["conj"])
    torch._C._set_neg(tensor, spec["neg"])
    return tensor


def bytes_of(storage: torch.UntypedStorage) -> bytes:
    """Empty for a storage without memory."""
    if storage.device.type == "meta" or storage.nbytes() == 0:
        return b""
    on_host = storage if storage.device.type == "cpu" else bytes_in(storage).cpu().untyped_storage()
    return ctypes.string_at(on_host.data_ptr(), on_host.nbytes()) if on_host.data_ptr() else b""


def describe(tensors: Iterable[torch.Tensor], wire: Wire) -> Json:
    device.synchronize()
    layouts = []
    storages: Json = {}
    for tensor in tensors:
        storage = tensor.untyped_storage()
        key = str(storage._cdata)
        if key not in storages:
            storages[key] = {"nbytes": storage.nbytes(), "bytes": wire.attach(bytes_of(storage))}
        layouts.append(
            {
                "sizes": [int(size) for size in tensor.shape],
                "strides": [int(stride) for stride in tensor.stride()],
                "offset": int(tensor.storage_offset()),
                "dtype": str(tensor.dtype)[len("torch.") :],
                "conj": tensor.is_conj(),
                "neg": tensor.is_neg(),
                "storage": key,
                "identity": id(tensor),
            }
        )
    has_stray_write = guard_pages.take_damage() | device.take_damage()
    return {"tensors": layouts, "storages": storages, "has_stray_write": has_stray_write}

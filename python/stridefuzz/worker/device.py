"""The accelerator of --device. Whole storages are copied to it, so gaps and offsets survive."""

from __future__ import annotations

import contextlib
import os
from typing import Any, ContextManager

import torch
from torch.utils._python_dispatch import TorchDispatchMode

MARGIN_BYTES = 512  # a multiple of the alignment that kernels may assume
MARGIN = 0xFF  # NaN, so that a read from there shows in the result
MOST_MARGINS = 64
FAULT = 70  # an exit status


def bytes_in(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


class Poisoning(TorchDispatchMode):
    """Fills the memory that a kernel allocates, which a caching allocator would hand out with old results in it."""

    def __init__(self, byte: int, key: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.byte = byte
        self.key = key

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace != "aten":
            with self:
                return func._op_dk(self.key, *args, **(kwargs or {}))
        result = func(*args, **(kwargs or {}))
        if func.name().startswith(("aten::empty", "aten::new_empty")) and result.layout == torch.strided:
            bytes_in(result.untyped_storage()).fill_(self.byte)
        return result


class Device:
    def __init__(self) -> None:
        self.name = ""  # none for the CPU
        self.has_margins = False
        self.wholes: list[torch.Tensor] = []  # of the latest storages, with their margins

    def place(self, cells: torch.Tensor) -> torch.UntypedStorage:
        """Memory on a device cannot have guard pages. A storage that has margins cannot be resized."""
        if not self.has_margins or cells.numel() == 0:
            return cells.to(self.name).untyped_storage()
        margin = torch.full((MARGIN_BYTES,), MARGIN, dtype=torch.uint8)
        self.wholes = [*self.wholes[-MOST_MARGINS:], torch.cat([margin, cells, margin]).to(self.name)]
        storage: torch.UntypedStorage = self.wholes[-1].untyped_storage()[MARGIN_BYTES : MARGIN_BYTES + cells.numel()]
        return storage

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed) if self.name else torch.default_generator.manual_seed(seed)

    def poisoning(self, byte: int) -> ContextManager[object]:
        if not self.name:
            return contextlib.nullcontext()
        key = torch._C._dispatch_key_for_device(torch.device(self.name).type)
        return Poisoning(byte, getattr(torch._C.DispatchKey, key))

    def synchronize(self) -> None:
        """A fault shows only now. It leaves the device useless, so the process ends, as it would on the CPU."""
        try:
            if self.name:
                getattr(torch, torch.device(self.name).type).synchronize()
        except RuntimeError:
            os._exit(FAULT)

    def take_damage(self) -> bool:
        if not self.wholes:
            return False
        margins = [whole[part] for whole in self.wholes for part in (slice(MARGIN_BYTES), slice(-MARGIN_BYTES, None))]
        is_damaged = bool((torch.cat(margins).cpu() != MARGIN).any())
        self.wholes = [] if is_damaged else self.wholes
        return is_damaged


device = Device()

"""Puts tensors against pages that cannot be touched, by means of harness/guards/guard_pages.cpp."""

from __future__ import annotations

import ctypes

import torch


class GuardPages:
    """The library is loaded when they are first turned on."""

    def __init__(self) -> None:
        self.path = ""
        self.library: ctypes.PyDLL | None = None
        self.fill = 0xCD

    def turn(self, on: bool) -> None:
        if on and not self.library:
            self.library = ctypes.PyDLL(self.path)
            self.library.install()
            self.library.bytes_taken.restype = ctypes.c_size_t
            self.library.set_fill(self.fill)
        if self.library:
            self.library.set_on(on)

    def fill_with(self, byte: int) -> None:
        self.fill = byte
        if self.library:
            self.library.set_fill(byte)

    def bytes_for_operand(self, count: int) -> torch.Tensor:
        if self.library:
            self.library.set_unaligned(True)
        try:
            return torch.empty(count, dtype=torch.uint8, device="cpu")
        finally:
            if self.library:
                self.library.set_unaligned(False)

    def bytes_taken(self) -> int:
        return int(self.library.bytes_taken()) if self.library else 0

    def take_damage(self) -> bool:
        """Whether memory beside a tensor has been written to since it was last asked."""
        return bool(self.library and self.library.take_damage())


guard_pages = GuardPages()

"""Moves the rows of a tensor so far apart that the last lies past 2**31 elements. No memory between is touched."""

import mmap

import torch


def far_apart(x: torch.Tensor) -> torch.Tensor:
    outer = max(range(x.dim()), key=lambda d: x.stride(d) * (x.shape[d] > 1), default=None)
    if outer is None or x.numel() == 0 or x.stride(outer) == 0 or not 1 < x.shape[outer] < 5000:
        return x
    rows, strides = x.shape[outer], list(x.stride())
    width = 1 + sum((n - 1) * s for n, s in zip(x.shape, strides)) - (rows - 1) * strides[outer]
    strides[outer] += (2**25 // (rows - 1) + 1) * 64
    flags = mmap.MAP_PRIVATE | 0x4000  # MAP_NORESERVE
    memory = mmap.mmap(-1, ((rows - 1) * strides[outer] + width) * x.element_size(), flags)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    cells = torch.frombuffer(memory, dtype=x.dtype)
    cells.as_strided((rows, width), (strides[outer], 1)).copy_(x.as_strided((rows, width), (x.stride(outer), 1)))
    return cells.as_strided(x.shape, strides)

"""hash_storage, which must give equal hashes just to storages with equal bytes."""

from typing import Any

import torch
from torch.utils import _content_store

STRIDEFUZZ_TARGET = {
    "ops": "ruled",
    "promises": ["values"],
    "traits": ["compiles", "warms up", "generates kernels"],
}


def hashes(tensor: torch.Tensor) -> Any:
    """The bytes and the hash of its storage, of a view's, of a copy, and of copies with one byte changed."""
    cells = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    others = [cells.clone()]
    for at in sorted({0, len(cells) // 2, len(cells) - 1}) if len(cells) else ():
        others.append(cells.clone())
        others[-1][at] ^= 1
    pairs = [(cells, tensor), (cells, cells[1:]), *((other, other) for other in others)]
    return [(bytes(held.tolist()), _content_store.hash_storage(each.untyped_storage())) for held, each in pairs]


def prepare(f: Any) -> Any:
    return f

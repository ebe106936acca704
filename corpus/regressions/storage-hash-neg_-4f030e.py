# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# storage-hash-neg_-4f030e
# unequal storages of 12 and 12 bytes have the same hash
import faulthandler
import math

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)


def is_inside_storage(t):
    last = t.storage_offset() + sum((n - 1) * s for n, s in zip(t.shape, t.stride()))
    if min(t.shape, default=0) < 0 or math.prod(t.shape) != t.numel():
        return False
    return t.numel() == 0 or (last + 1) * t.element_size() <= t.untyped_storage().nbytes()


# Storages have equal hashes just when they have equal bytes.
from typing import Any

from torch.utils import _content_store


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


def f(x):
    y = aten.clone.default(x)
    y2 = aten.neg_.default(y)
    return y2


prepared = prepare(f)
s = torch.tensor([1, 2, 3], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0)
results = [prepared(x)]
hashed = {pair for tensor in [s, x, *results] for pair in hashes(tensor)}
expect("hashes of equal bytes", len(hashed), len({held for held, _ in hashed}))
expect("hashes of unequal bytes", len({digest for _, digest in hashed}), len(hashed))
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [3], [1], 0), [1, 2, 3])
expect("sizes of x", list(x.shape), [3])
expect("dtype of x", x.dtype, torch.float32)
expect("sizes of results[0]", list(results[0].shape), [3])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [-1, -2, -3])

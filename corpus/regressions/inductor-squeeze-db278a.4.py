# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-squeeze-db278a
# the program is refused: AssertionError: expected size 2==3, stride 8==1 at dim=0; expected size 2==6, stride 4==6 at dim=1; expected size 2==2, stride 2==3 at dim=2 Error in op: input This error most often comes from a incorrect fake (aka meta) kernel for a custom op. Use torch.library.opcheck to test your custom op. See https://pytorch.o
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


# torch.compile. With fullgraph, nothing falls back to eager unnoticed.
from typing import Any


def prepare(f: Any) -> Any:
    return torch.compile(f, backend="inductor", fullgraph=True, dynamic=False)


def f(x, x2):
    y = aten.set_.source_Tensor(x, x2)
    return y


prepared = prepare(f)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [2, 2, 2], [8, 4, 2], 0)
s2 = torch.tensor([17, -18, 19, -20, 21, -22, 23, -24, 25, -26, 27, -28, 29, -30, 31, -32, 33, -34, 35, -36, 37, -38, 39, -40, 41, -42, 43, -44, 45, -46, 47, -48, 49, -50, 51, -52], dtype=torch.float32)
x2 = tensor_over(s2.untyped_storage(), torch.float32, [3, 6, 2], [1, 6, 3], 0)
results = [prepared(x, x2)]
expect("bytes in s", s.untyped_storage().nbytes(), 60)
expect_values("cells of s", tensor_over(s.untyped_storage(), torch.float32, [15], [1], 0), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
expect("sizes of x", list(x.shape), [3, 6, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x lies inside its storage", is_inside_storage(x), True)
expect_values("values of x", x, [17, -20, 23, -26, 29, -32, 35, -38, 41, -44, 47, -50, -18, 21, -24, 27, -30, 33, -36, 39, -42, 45, -48, 51, 19, -22, 25, -28, 31, -34, 37, -40, 43, -46, 49, -52])
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, False)
expect("bytes in s2", s2.untyped_storage().nbytes(), 144)
expect_values("cells of s2", tensor_over(s2.untyped_storage(), torch.float32, [36], [1], 0), [17, -18, 19, -20, 21, -22, 23, -24, 25, -26, 27, -28, 29, -30, 31, -32, 33, -34, 35, -36, 37, -38, 39, -40, 41, -42, 43, -44, 45, -46, 47, -48, 49, -50, 51, -52])
expect("sizes of x2", list(x2.shape), [3, 6, 2])
expect("dtype of x2", x2.dtype, torch.float32)
expect("x2 lies inside its storage", is_inside_storage(x2), True)
expect_values("values of x2", x2, [17, -20, 23, -26, 29, -32, 35, -38, 41, -44, 47, -50, -18, 21, -24, 27, -30, 33, -36, 39, -42, 45, -48, 51, 19, -22, 25, -28, 31, -34, 37, -40, 43, -46, 49, -52])
expect("x2 shares the storage of s", x2.untyped_storage()._cdata == s.untyped_storage()._cdata, False)
expect("x2 shares the storage of s2", x2.untyped_storage()._cdata == s2.untyped_storage()._cdata, True)
expect("sizes of results[0]", list(results[0].shape), [3, 6, 2])
expect("dtype of results[0]", results[0].dtype, torch.float32)
expect("results[0] lies inside its storage", is_inside_storage(results[0]), True)
expect_values("values of results[0]", results[0], [17, -20, 23, -26, 29, -32, 35, -38, 41, -44, 47, -50, -18, 21, -24, 27, -30, 33, -36, 39, -42, 45, -48, 51, 19, -22, 25, -28, 31, -34, 37, -40, 43, -46, 49, -52])
expect("results[0] shares the storage of s", results[0].untyped_storage()._cdata == s.untyped_storage()._cdata, False)
expect("results[0] shares the storage of s2", results[0].untyped_storage()._cdata == s2.untyped_storage()._cdata, True)

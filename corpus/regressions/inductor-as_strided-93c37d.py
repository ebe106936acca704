# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# inductor-as_strided-93c37d
# the result has sizes=[2] strides=[0] offset=0, which reaches past its storage of 0 bytes
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# torch.compile. With fullgraph, nothing falls back to eager unnoticed.
from typing import Any


def prepare(f: Any) -> Any:
    return torch.compile(f, backend="inductor", fullgraph=True, dynamic=False)


def f(x):
    y = aten.clone.default(x)
    y2 = aten.as_strided.default(y, [2], [0])
    return y2


prepared = prepare(f)
s = torch.tensor([], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0], [1], 0)
try:
    results = [prepared(x)]
except Exception:
    pass
else:
    raise SystemExit(f"accepted, with sizes {[list(r.shape) for r in results]}; expected a refusal (reaches-past-storage)")

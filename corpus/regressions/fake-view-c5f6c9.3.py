# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# fake-view-c5f6c9
# the call is accepted; expected a refusal (no-strides-express-it)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# Fake tensors, with the Python dispatcher on, as under torch.compile.
from typing import Any

from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

mode = FakeTensorMode(allow_fallback_kernels=False)
mode.cache_enabled = False  # a result would otherwise depend on the calls before it


def place(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.empty(storage.nbytes(), dtype=torch.uint8, device="meta").untyped_storage()


def adopt(tensor: torch.Tensor) -> torch.Tensor:
    return FakeTensor(mode, tensor, torch.device("cpu"))


def call(op: Any, *args: Any, **kwargs: Any) -> Any:
    with mode, enable_python_dispatcher():
        return op(*args, **kwargs)


s = tensor_over(place(torch.tensor([1, 2, 3], dtype=torch.float32).untyped_storage()), torch.float32, [0], [1], 0)
x = tensor_over(s.untyped_storage(), torch.float32, [4, 1, 3], [0, 3, 1], 0)
x = adopt(x)
try:
    call(aten._unsafe_view.default, x, [12])
except Exception:
    pass
else:
    raise SystemExit("accepted; expected a refusal (no-strides-express-it)")

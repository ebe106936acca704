# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# fake-detach_-c1512d
# the call is accepted; expected a refusal (is-a-view)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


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


y = call(aten.empty_permuted.default, [2], [0])
try:
    call(aten.detach_.default, y)
except Exception:
    pass
else:
    raise SystemExit("accepted; expected a refusal (is-a-view)")

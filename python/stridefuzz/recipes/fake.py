"""Fake tensors, with the Python dispatcher on, as under torch.compile."""

from typing import Any

import torch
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

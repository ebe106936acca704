"""Fake tensors, with the Python dispatcher and the dispatch cache on, as under torch.compile."""

import contextlib
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._pytree import tree_map_only

STRIDEFUZZ_TARGET = {
    "observed": "calls",
    "ops": "tensors",
    "promises": ["aliasing", "strides"],
    "notes": ["accepts", "error-class", "cosmetic"],
    "settings": ["again"],
    "traits": [],
}

mode = FakeTensorMode(allow_fallback_kernels=False)
home = torch.empty(0).device


def place(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.empty(storage.nbytes(), dtype=torch.uint8, device="meta").untyped_storage()


def adopt(tensor: torch.Tensor) -> torch.Tensor:
    return FakeTensor(mode, tensor, home)


def call(op: Any, *args: Any, earlier: Any = (), **kwargs: Any) -> Any:
    """The cache holds only the `earlier` calls, so that a result does not depend on other programs."""
    getattr(FakeTensorMode, "cache", {}).clear()
    given = []
    for copy in earlier:
        with contextlib.suppress(RuntimeError):  # an expanded operand may be too large for a contiguous copy
            given.append(tree_map_only(torch.Tensor, copy, (args, kwargs)))
    with mode, enable_python_dispatcher():
        for own_args, own_kwargs in given:
            with contextlib.suppress(Exception):
                op(*own_args, **own_kwargs)
        return op(*args, **kwargs)


def call_again(op: Any, *args: Any, **kwargs: Any) -> Any:
    """After calls on contiguous operands, which must not be taken for this one, and on equal ones, which are."""

    def plain(t: torch.Tensor) -> torch.Tensor:
        return adopt(torch.empty(t.shape, dtype=t.dtype, device="meta"))

    def equal(t: torch.Tensor) -> torch.Tensor:
        made = torch.empty(0, dtype=t.dtype, device="meta")
        return adopt(made.set_(place(t.untyped_storage()), t.storage_offset(), t.shape, t.stride()))

    return call(op, *args, earlier=(plain, equal), **kwargs)

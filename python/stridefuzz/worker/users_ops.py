"""Calls an op that the user has brought. In the twin, its reference or its fake kernel may answer for it."""

from __future__ import annotations

import contextlib
import random
import resource
import sys
from pathlib import Path
from typing import Any, Callable, Iterator

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from stridefuzz.recipes.far_rows import far_apart
from stridefuzz.wire import Json
from stridefuzz.worker.device import device

# Of the ops of `check`: what gives their right results, and the dtypes that they are known to take.
references: dict[str, Callable[..., Any]] = {}
known_dtypes: dict[str, set[torch.dtype]] = {}


class WithoutPointers(TorchFunctionMode):
    """A fake tensor's pointer is null, so native code that is given one would crash."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "data_ptr":
            raise NotImplementedError("it takes a tensor's data_ptr()")
        return func(*args, **(kwargs or {}))


class FakeKernels(TorchDispatchMode):
    """Notes whether any but ATen's is called."""

    has_users = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_users |= func.namespace not in ("aten", "prim", "prims")
        return func(*args, **(kwargs or {}))


def tensors_among(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_flatten(values)[0] if isinstance(leaf, torch.Tensor)]


def have_equal_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    plain = (each.detach().cpu().resolve_conj().clone(memory_format=torch.contiguous_format) for each in (a, b))
    return torch.equal(*(each.view(-1).view(torch.uint8) for each in plain))


def seed_all(seed: int) -> None:
    device.seed(seed)
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


def on_fake_tensors(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, bool]:
    """Gives the results, and whether a fake kernel of the user's has had a part in them."""
    from torch._subclasses import FakeTensorMode

    mode = FakeTensorMode(allow_fallback_kernels=False)
    args, kwargs = tree_map_only(torch.Tensor, lambda t: mode.from_tensor(t.detach()), (args, kwargs))
    with mode, FakeKernels() as kernels, WithoutPointers():  # type: ignore[no-untyped-call]
        return function(*args, **kwargs), kernels.has_users


def in_dtypes_of(right: Any, own: Any, operands: list[torch.Tensor]) -> Any:
    """A reference may be more exact than the op, if that gives the dtype of an operand."""
    leaves, structure = tree_flatten(right)
    for i, (wide, narrow) in enumerate(zip(leaves, tree_flatten(own)[0])):
        are_floats = all(isinstance(each, torch.Tensor) and each.is_floating_point() for each in (wide, narrow))
        if are_floats and wide.element_size() > narrow.element_size() and narrow.dtype in {t.dtype for t in operands}:
            leaves[i] = wide.to(narrow.dtype)
    return tree_unflatten(leaves, structure)


def call_as_twin(op: Any, args: Any, kwargs: Any, seed: int) -> Any:
    if op.name() not in references:
        return op(*args, **kwargs)
    # Sizes that the op refuses are no finding, though its reference takes them.
    own_args, own_kwargs = tree_map_only(torch.Tensor, lambda t: t.detach().clone(), (args, kwargs))
    own = op(*own_args, **own_kwargs)
    seed_all(seed)
    return in_dtypes_of(references[op.name()](*args, **kwargs), own, tensors_among((args, kwargs)))


def call_stand_in(op: Any, args: Any, kwargs: Any) -> Any:
    if op.name() in references:
        return references[op.name()](*args, **kwargs)
    predicted, has_fake_kernel = on_fake_tensors(op, args, kwargs)
    if not has_fake_kernel:
        raise NotImplementedError("it has no fake kernel")
    return tree_map_only(torch.Tensor, lambda t: torch.zeros(t.shape, dtype=t.dtype, device=t.device), predicted)


@contextlib.contextmanager
def allocating_less_than(count: int) -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(Path("/proc/self/status").read_text().partition("VmData:")[2].split()[0]) * 1024
    limit = in_use + count if soft == resource.RLIM_INFINITY else min(in_use + count, soft)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def call_with_far_rows(op: Any, args: Any, kwargs: Any) -> Any:
    """The harness sees the operands as it has declared them."""
    far = {id(near): (near, far_apart(near)) for near in tensors_among((args, kwargs))}
    args, kwargs = tree_map_only(torch.Tensor, lambda near: far[id(near)][1], (args, kwargs))
    # An op may rightly copy a whole storage, as scatters do. That is then refused, and skipped as over the budget.
    with allocating_less_than(2**31 - 2**24):
        results = op(*args, **kwargs)
    for near, moved in far.values():
        if not have_equal_bits(near, moved):
            near.copy_(moved)
    nears = {id(moved): near for near, moved in far.values()}
    return tree_map_only(torch.Tensor, lambda t: nears[id(t)] if id(t) in nears else t.clone(), results)


def call_users_op(op: Any, args: Any, kwargs: Any, conditions: Json) -> Any:
    seed_all(conditions["seed"])
    # The envelope asks for float64, which a kernel for one dtype may take for that dtype.
    known = known_dtypes.get(op.name())
    if known and not known.issuperset(tensor.dtype for tensor in tensors_among((args, kwargs))):
        if conditions["twin"] and op.name() in references:
            return references[op.name()](*args, **kwargs)
        raise TypeError("the op is not known to take this dtype")
    if conditions["stand_in"]:
        return call_stand_in(op, args, kwargs)
    if conditions["twin"]:
        return call_as_twin(op, args, kwargs, conditions["seed"])
    return call_with_far_rows(op, args, kwargs) if conditions["far"] and not device.name else op(*args, **kwargs)

"""Runs a reproducer, and observes what tells its cause: who implements the op, and Inductor without a part."""

from __future__ import annotations

import contextlib
import importlib
import inspect
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from stridefuzz.wire import Json
from stridefuzz.worker.listing import is_composite
from stridefuzz.worker.refusals import describe_error
from stridefuzz.worker.sources import run_source

# Inductor's settings that turn each of its parts off.
WITHOUT: dict[str, Json] = {
    "graph passes": {"pattern_matcher": False, "joint_graph_constant_folding": False, "use_post_grad_passes": False},
    "vector kernels": {"cpp.simdlen": 1},
    "buffer reuse": {"inplace_buffers": False, "allow_buffer_reuse": False},
    "fusion": {"max_fusion_size": 1, "realize_reads_threshold": 0, "realize_opcount_threshold": 0},
    "lowerings": {"fallback_by_default": True},
}


def turn_off(part: str) -> None:
    config: Any = importlib.import_module("torch._inductor.config")
    if part == "decompositions":
        vars(importlib.import_module("torch._inductor.compile_fx"))["select_decomp_table"] = dict
        config.implicit_fallbacks = True
    for name, value in {"fx_graph_cache": False, **WITHOUT.get(part, {})}.items():
        with contextlib.suppress(AttributeError):  # not every release has each
            setattr(config, name, value)


def stem_of(name: str) -> str:
    """One kernel serves `add`, `add_` and `add.out`."""
    return name.replace("aten::", "").partition(".")[0].rstrip("_")


def contiguous_copy(value: Any) -> Any:
    is_strided = torch.is_tensor(value) and value.layout == torch.strided
    return value.clone(memory_format=torch.contiguous_format) if is_strided else value


class InnerKernels(TorchDispatchMode):
    """Notes the kernels that get a non-contiguous operand, but for those that only view or copy it."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.stems: list[str] = []
        self.differing: list[str] = []  # those that give other values on contiguous copies

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and importing Dynamo takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = [t for t in tree_flatten((args, kwargs))[0] if torch.is_tensor(t) and t.layout == torch.strided]
        only_moves = op.is_view or stem_of(op.name()) in ("clone", "copy", "_to_copy", "zero", "resize")
        if only_moves or all(t.is_contiguous() for t in tensors):
            return op(*args, **(kwargs or {}))
        self.stems.append(stem_of(op.name()))
        plain_args, plain_kwargs = tree_map(contiguous_copy, (args, kwargs or {}))
        results = op(*args, **(kwargs or {}))
        try:
            torch.testing.assert_close(results, op(*plain_args, **plain_kwargs), equal_nan=True)
        except Exception:
            self.differing.append(stem_of(op.name()))
        return results


def python_kernel(name: str, layer: str) -> str:
    namespace, _, own = name.rpartition("::")
    base, _, overload = own.partition(".")
    op = getattr(getattr(getattr(torch.ops, namespace or "aten"), base), overload or "default")
    tables = importlib.import_module("torch._decomp")
    function = (tables.meta_table.get(op) if layer != "decomp" else None) or tables.decomposition_table.get(op)
    if function is None:
        return ""
    function = inspect.unwrap(function)
    if not inspect.isfunction(function):
        return ""  # it only hands the call to another op
    return f"{function.__module__}.{function.__name__.rstrip('_')}".replace("torch._ops.", "")


def run_script(request: Json) -> Json:
    op, layer = request["op"], request["layer"]
    if request["without"]:
        turn_off(request["without"])
    inner = InnerKernels()
    looks_inside = layer == "eager" and is_composite(op if "::" in op else f"aten::{op}")
    reply: Json = {}
    try:
        with inner if looks_inside else contextlib.nullcontext():
            run_source(request["script"], {})
    except (Exception, SystemExit) as error:
        frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
        is_own = frames[-1].filename.startswith("<generated") or "/torch/testing/" in frames[-1].filename
        is_check = is_own and isinstance(error, (AssertionError, SystemExit))
        reply = {"refusal": describe_error(error), "is_check": is_check}
    place = python_kernel(op, layer) if layer in ("fake", "meta", "decomp") else ""
    # A refusal may come from anywhere, but wrong elements only from a kernel.
    suspects = inner.differing + inner.stems if reply.get("is_check") else []
    return {**reply, "place": place or next(iter(suspects), stem_of(op))}

"""Runs a report with its own values and sizes, and keeps what each compiled call, transform and derivative gives."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Iterator, NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_map_only

from stridefuzz.importing.script import Script, first_line_of, report_frames, report_line
from stridefuzz.importing.transcribing import bytes_needed, is_dense
from stridefuzz.importing.transforms import Transforms, Use
from stridefuzz.wire import Json
from stridefuzz.worker.refusals import causes_of
from stridefuzz.worker.tensors import fill_fresh_memory

MOST_CHECKPOINTS = 200
FILLS_AT_RANDOM = re.compile(r"\w*(uniform|normal)_|randn?_like")
# Such a function writes to an operand, or is about where its elements lie.
STAYS = re.compile(r".*[^_]_|__(i[a-z]+|set\w*|get\w*)__|backward|grad|as_strided\w*")


class Run(NamedTuple):
    manner: str  # `real`, `plain` for eager calls alone, or `twin` for those on contiguous operands
    nudge: int = 0  # the opposite one makes the opposite moves
    seed: int = 0  # it also changes what fresh memory holds

    @property
    def name(self) -> str:
        return f"{self.manner}_{self.nudge}_{self.seed}"


def is_inside_storage(tensor: torch.Tensor) -> bool:
    return not is_dense(tensor) or bytes_needed(tensor) <= tensor.untyped_storage().nbytes()


def values_of(tensor: torch.Tensor) -> torch.Tensor | None:
    if not is_dense(tensor) or tensor.is_meta or not is_inside_storage(tensor):
        return None
    return tensor.detach().cpu().resolve_conj().clone(memory_format=torch.contiguous_format)


def cells_of(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())


def variables() -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors that the report can name just now, and their gradients."""
    scopes = [scope for frame in report_frames() for scope in (frame.f_globals, frame.f_locals)]
    for name, value in {name: value for scope in scopes for name, value in scope.items()}.items():
        leaves = [] if name.startswith("__") else tree_flatten(value)[0]
        for i, leaf in enumerate(leaves):
            own = name if len(leaves) == 1 else f"{name}[{i}]"
            named = [("", leaf)] if isinstance(leaf, torch.Tensor) else []
            if isinstance(leaf, torch.nn.Module):
                parts = [*leaf.named_parameters(), *leaf.named_buffers()]
                named = [("." + part.replace("_orig_mod.", ""), tensor) for part, tensor in parts]
            for part, tensor in named:
                yield own + part, tensor
                if (tensor.is_leaf or tensor.retains_grad) and tensor.grad is not None:
                    yield f"{own}{part}.grad", tensor.grad


def describe_all(labelled: list[tuple[str, torch.Tensor]]) -> Json:
    described: Json = {}
    owners: dict[int, str] = {}
    for label, tensor in labelled:
        described[label] = {"values": values_of(tensor), "is_inside": is_inside_storage(tensor)}
        if is_dense(tensor):
            owner = owners.setdefault(tensor.untyped_storage()._cdata, label) if tensor.numel() else label
            layout = {"sizes": list(tensor.shape), "strides": list(tensor.stride()), "dtype": str(tensor.dtype)}
            described[label].update(layout, owner=owner)
    return described


class PlainOperands(TorchFunctionMode):
    """Every function gets contiguous operands, and every backward formula a contiguous gradient."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = [leaf for leaf in tree_flatten((args, kwargs))[0] if isinstance(leaf, torch.Tensor)]
        for tensor in operands:
            if tensor.grad_fn is not None:
                tensor.register_hook(lambda gradient: gradient if gradient is None else gradient.contiguous())
        state = torch.get_rng_state()
        result = function(*args, **kwargs)
        leaves = tree_flatten(result)[0]
        is_fresh = all(
            torch.is_tensor(t) and not t._is_view() and all(t is not own for own in operands) for t in leaves
        )
        stays = STAYS.fullmatch(getattr(function, "__name__", "")) or "out" in kwargs
        if stays or not is_fresh or all(t.layout != torch.strided or t.is_contiguous() for t in operands):
            return result
        torch.set_rng_state(state)
        args, kwargs = tree_map_only(
            torch.Tensor, lambda t: t.clone(memory_format=torch.contiguous_format), (args, kwargs)
        )
        twins = iter(tree_flatten(function(*args, **kwargs))[0])
        # Later views must find the strides that they were written for.
        return tree_map_only(torch.Tensor, lambda t: torch.empty_like(t).copy_(next(twins)), result)


class Nudging(TorchFunctionMode):
    """Moves each float that the report makes from nothing by a few ulps, which are never finer than float32's."""

    def __init__(self, nudge: int) -> None:
        super().__init__()
        self.sign = 1 if nudge > 0 else -1
        self.generator = torch.Generator().manual_seed(abs(nudge))

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        is_from_nothing = not any(map(torch.is_tensor, tree_flatten((args, kwargs))[0]))
        name = getattr(function, "__name__", "")
        # A cast down would round away the moves that its operand has had.
        is_cast_down = name in ("half", "bfloat16", "to") and result.element_size() < args[0].element_size()
        is_new = is_from_nothing or is_cast_down or FILLS_AT_RANDOM.fullmatch(name)
        if is_new and is_dense(result) and result.is_floating_point() and result.is_cpu and result.element_size() > 1:
            cells = cells_of(result)
            step = max(torch.finfo(cells.dtype).eps, max(4, len(cells) ** 0.5) * torch.finfo(torch.float32).eps)
            moves = 2 * torch.rand(len(cells), dtype=torch.float64, generator=self.generator) - 1
            cells.copy_(cells * (1 + self.sign * step * moves))
        return result


class Watcher:
    """Its files have `name`. With a seed, the compiled calls draw other random numbers."""

    def __init__(self, name: str, seed: int, emit: Callable[[Json], None]) -> None:
        self.name = name
        self.seed = seed
        self.emit = emit
        self.count = 0

    def around(self, use: Use, inputs: Any, run: Callable[[], Any]) -> Any:
        self.count += 1
        if self.count > MOST_CHECKPOINTS:
            self.emit({"left_out": f"only the first {MOST_CHECKPOINTS} compiled calls and derivatives are compared"})
            return run()
        operands = [(f"input {i}", t) for i, t in enumerate(tree_flatten(inputs)[0]) if isinstance(t, torch.Tensor)]
        with torch._C.DisableTorchFunction():
            before = {name: values_of(tensor) for name, tensor in variables()}
        # A compiler draws other random numbers than eager, and what the report draws later must not depend on that.
        state = torch.get_rng_state()
        if self.seed:
            torch.default_generator.manual_seed(self.count + MOST_CHECKPOINTS * self.seed)
        point: Json = {"line": report_line(), **vars(use), "error": None, "tensors": {}}
        try:
            result = run()
        except Exception as error:
            chain = causes_of(error)
            point.update(error=first_line_of(chain[-1]), types=[type(each).__name__ for each in chain])
            raise
        else:
            with torch._C.DisableTorchFunction():
                point["tensors"] = self.observe(operands, result if use.title != "tracing" else None, before)
            return result
        finally:
            torch.set_rng_state(state)
            path = f"../{self.name}-{self.count}.pt"
            with torch._C.DisableTorchFunction():
                torch.save(point, path)
            self.emit({"checkpoint": path[3:]})

    def observe(self, operands: list[tuple[str, torch.Tensor]], result: Any, before: Json) -> Json:
        leaves = [leaf for leaf in tree_flatten(result)[0] if isinstance(leaf, (torch.Tensor, int, float, complex))]
        results = [
            (f"result {i}" if len(leaves) > 1 else "the result", torch.as_tensor(t)) for i, t in enumerate(leaves)
        ]
        seen = describe_all([*operands, *results])
        for label, tensor in operands:
            if is_dense(tensor):
                seen[f"the storage of {label}"] = {"values": values_of(cells_of(tensor))}
        for name, tensor in variables():
            now, old = values_of(tensor), before.get(name)
            if now is not None and (old is None or old.shape != now.shape or not torch.equal(old, now)):
                seen[name] = {"values": now, "before": torch.zeros_like(now) if old is None else old}
        return seen


def watch(script: Script, run: Run, emit: Callable[[Json], None], compiles_graph: bool) -> None:
    fill_fresh_memory(0x5B if run.seed else 0xC0)
    transforms = Transforms(Watcher(run.name, run.seed, emit).around, emit, for_real=run.manner == "real")
    transforms.install(script)
    script.start()
    with contextlib.ExitStack() as modes:
        if run.manner == "twin":
            modes.enter_context(PlainOperands())
        if run.nudge:
            modes.enter_context(Nudging(run.nudge))
        for _ in script.run(emit, lambda: transforms.compile_graph(script) if compiles_graph else None):
            pass

"""Records a report's tensor calls. Neither of PyTorch's interception modes sees them all, so both are on.

The function mode sees reshape and narrow before they decompose or are refused. Where it cannot match a call, as with
indexing, the dispatch mode sees what that turns into, and also set_.
"""

from __future__ import annotations

import contextlib
import itertools
import sys
from typing import Any, Callable, Iterator

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from stridefuzz.importing.binding import Binder
from stridefuzz.importing.report_text import FILENAME
from stridefuzz.importing.transcribing import Transcript
from stridefuzz.wire import Json

# They only look at tensors, so they are neither recorded nor unchecked.
OBSERVERS = {
    "__repr__",
    "__str__",
    "__format__",
    "__bool__",
    "__int__",
    "__float__",
    "__index__",
    "item",
    "tolist",
    "numpy",
    "equal",
    "allclose",
    "isclose",
    "_local_scalar_dense",
    "lift_fresh",
    "all",
    "any",
}
PROPERTIES = {"T": "numpy_T", "H": "matrix_H"}


def report_line() -> int:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_filename != FILENAME:
        frame = frame.f_back
    return int(frame.f_lineno) if frame is not None else 0


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_flatten(value)[0] if isinstance(leaf, torch.Tensor)]


def name_of(function: Any) -> str:
    name = str(getattr(function, "__name__", ""))
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)) and not str(function).startswith(
        "aten."
    ):
        return str(function)
    if name == "__get__":
        name = str(function.__self__.__name__)
        return PROPERTIES.get(name, name)
    return name[: -len(".default")] if name.endswith(".default") else name


class Recorder:
    def __init__(self, table: Json, emit: Callable[[Json], None]) -> None:
        self.binder = Binder(table)
        self.emit = emit
        self.fixed_storages: dict[int, torch.Tensor] = {}
        self.numbers = itertools.count()
        self.is_paused = False
        self.has_seen_calls = False
        self.is_in_boundary = False
        self.transcript = self.begin("eager")

    def begin(self, target: str) -> Transcript:
        number = next(self.numbers)
        self.emit({"program": number, "target": target})
        return Transcript(lambda event: self.emit({"program": number, **event}), self.fixed_storages)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = before

    def within_boundary(self, target: str, run: Callable[[], Any]) -> Any:
        """Runs what the report compiles, eagerly, as a program of its own."""
        if self.is_in_boundary:
            return run()
        outer, self.transcript = self.transcript, self.begin(target)
        self.is_in_boundary = True
        try:
            result = run()
            with self.paused():
                known = [t for t in tensors_in(result) if self.binder.is_modelled(t) and self.transcript.knows(t)]
                names = [self.transcript.name(tensor) for tensor in known]
                self.transcript.emit({"returned": names, "in_list": not isinstance(result, torch.Tensor)})
            return result
        finally:
            self.transcript, self.is_in_boundary = outer, False

    def run_known(self, op: Json, bound: Json, run: Callable[[], Any]) -> Any:
        with self.paused():
            if op["is_query"] and self.is_in_boundary:
                return run()
            self.has_seen_calls = True
            self.transcript.call(op, bound, report_line())
            result = run()
            self.transcript.results(result)
            return result

    def run_unknown(self, op: Any, operands: list[torch.Tensor], run: Callable[[], Any]) -> Any:
        with self.paused():
            known = [t for t in operands if self.binder.is_modelled(t) and self.transcript.knows(t)]
            is_view = any(item.alias_info is not None and not item.alias_info.is_write for item in op._schema.returns)
            # An op that only fills a tensor with numbers is how inputs are made.
            makes_input = not operands or torch.Tag.nondeterministic_seeded in op.tags or name_of(op).startswith("new_")
            self.has_seen_calls |= not makes_input
            event = {"unchecked": name_of(op), "line": report_line(), "is_view": is_view, "makes_input": makes_input}
            self.transcript.emit({**event, "returned": [self.transcript.name(tensor) for tensor in known]})
            result = run()
            self.transcript.emit({"results": []})
            return result

    def intercept(self, function: Any, args: Any, kwargs: Json, is_dispatched: bool) -> Any:
        def run() -> Any:
            return function(*args, **kwargs)

        if self.is_paused:
            return run()
        name = name_of(function)
        with self.paused():
            if name.partition(".")[0] in OBSERVERS:
                return run()
            bound = self.binder.bind(name, args, kwargs)
        if bound is not None:
            return self.run_known(*bound, run)
        return self.run_unknown(function, tensors_in((args, kwargs)), run) if is_dispatched else run()


class FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder, on_cpu: Callable[..., Any]) -> None:
        super().__init__()
        self.recorder = recorder
        self.on_cpu = on_cpu

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        function, args, kwargs = self.on_cpu(function, args, kwargs or {})
        return self.recorder.intercept(function, args, kwargs, is_dispatched=False)


class DispatchMode(TorchDispatchMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and importing Dynamo takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self.recorder.intercept(op, args, kwargs or {}, is_dispatched=True)

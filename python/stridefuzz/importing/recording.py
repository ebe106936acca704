"""Records a report's tensor calls. Neither of PyTorch's interception modes sees them all, so both are on.

The function mode sees reshape and narrow before they decompose or are refused. Where it cannot match a call to a rule,
as with indexing, the dispatch mode sees what that turns into, and also set_ and the backward pass.
"""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Callable, Iterator

import torch
from torch.overrides import TorchFunctionMode
from torch.testing._comparison import default_tolerances
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only

from stridefuzz.importing.binding import Binder
from stridefuzz.importing.differences import wrong_element
from stridefuzz.importing.script import first_line_of, report_line
from stridefuzz.importing.transcribing import Transcript, bytes_needed, is_dense
from stridefuzz.importing.transforms import Use
from stridefuzz.wire import Json
from stridefuzz.worker.listing import is_composite

# They only show a tensor's elements, so they are neither recorded nor unchecked.
OBSERVERS = {
    *("__repr__", "__str__", "__format__", "__bool__", "__int__", "__float__", "__index__", "item", "tolist", "numpy"),
    *("lift_fresh", "_make_dual", "_unpack_dual", "_fw_primal"),
}
LAYOUT_QUERIES = {"stride", "is_contiguous", "storage_offset", "dim_order"}
PROPERTIES = {"T": "numpy_T", "H": "matrix_H"}
ELEMENTS_FOR_THREADS = 32768


def plain_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def is_plain(tensor: torch.Tensor) -> bool:
    is_laid_out = tensor.stride() != torch.empty(tensor.shape, device="meta").stride() or tensor.storage_offset() != 0
    return not (is_laid_out or tensor.is_conj() or tensor.is_neg())


def overlaps(written: torch.Tensor, operands: list[torch.Tensor]) -> bool:
    own = written.untyped_storage()._cdata
    repeats = any(size > 1 and stride == 0 for size, stride in zip(written.shape, written.stride()))
    repeats |= int(written.storage_offset() + written.numel()) * written.element_size() > bytes_needed(written) > 0
    return repeats or sum(t.untyped_storage()._cdata == own for t in operands) > 1


def is_close(seen: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """By the tolerances of torch.testing.assert_close."""
    rtol, atol = default_tolerances(right)
    return torch.isclose(seen, right, rtol, atol, equal_nan=True)


def as_tensors(formal: Any, value: Any) -> Any:
    """PyTorch takes a number for a 0-d tensor."""
    is_number = isinstance(value, (bool, int, float, complex))
    return torch.tensor(value) if is_number and str(formal.type) in ("Tensor", "Optional[Tensor]") else value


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
        self.has_mapped = False
        self.has_passed_definitions = False  # a custom op or a compiler has been called
        self.within = ""  # the function that is running, if it has no rule
        self.unfinished = ""  # the op without a rule that is running, or has just raised
        self.unruled_results: dict[int, tuple[str, torch.Tensor]] = {}  # by storage
        self.alone: set[str] = set()
        self.number, self.transcript = self.outside = self.begin({"target": "eager"})

    def begin(self, opening: Json) -> tuple[int, Transcript]:
        number = next(self.numbers)
        self.emit({"program": number, **opening})
        return number, Transcript(lambda event: self.emit({"program": number, **event}), self.fixed_storages)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = before

    def around(self, use: Use, inputs: Any, run: Callable[[], Any]) -> Any:
        self.has_passed_definitions = True
        self.has_mapped = False
        self.emit({"uses": use.target or "derivative"})
        return run() if use.target in ("", "vmap") else self.within_boundary(use, run)

    def on_example(self, use: Use, inputs: Any, run: Callable[[], Any]) -> Any:
        """The first example of a vmap stands for all."""
        if self.has_mapped:
            with self.paused():
                return run()
        self.has_mapped = True
        return self.within_boundary(use, run)

    def within_boundary(self, use: Use, run: Callable[[], Any]) -> Any:
        """Runs what the report compiles, eagerly, as a program of its own."""
        if self.is_in_boundary:
            return run()
        self.open_boundary(use)
        try:
            result = run()
        except BaseException:
            (self.number, self.transcript), self.is_in_boundary = self.outside, False
            raise
        self.close_boundary(result)
        return result

    def open_boundary(self, use: Use) -> None:
        self.number, self.transcript = self.begin({"target": use.target, "settings": use.settings})
        self.is_in_boundary = True

    def close_boundary(self, result: Any) -> None:
        with self.paused():
            returned = [t for t in tensors_in(result) if self.binder.is_modelled(t)]
            # A case needs a call, and a transform may fail even on a function that makes none.
            for tensor in returned if self.transcript.count == 0 else []:
                self.transcript.call("alias", {"self": tensor}, report_line())
                self.transcript.results(tensor)
            names = [self.transcript.name(tensor) for tensor in returned if self.transcript.knows(tensor)]
            self.transcript.emit({"returned": names, "in_list": not isinstance(result, torch.Tensor)})
        (self.number, self.transcript), self.is_in_boundary = self.outside, False

    def run_known(self, op: Json, bound: Json, function: Any, args: Any, kwargs: Json) -> Any:
        with self.paused():
            if op["is_query"] and self.is_in_boundary:
                return function(*args, **kwargs)
            self.has_seen_calls = True
            self.transcript.call(op["name"], bound, report_line())
            try:
                result = self.run_writing(function, args, kwargs, tensors_in(bound.get(op["writes"])))
            except Exception as error:
                # A function that is made of others may have made the invalid call by its own mistake.
                if not self.within or self.within.startswith("__"):
                    error.is_by_rule = True  # type: ignore[attr-defined]
                raise
            self.transcript.results(result)
            return result

    def record_unruled(self, op: Any, given: Json) -> None:
        """As a program of its own, on its operands as they are."""
        name, line, operands = op.name().replace("aten::", ""), report_line(), tensors_in(given)
        step = {"unruled": name, "line": line, "is_plain": False}
        if not all(map(self.binder.is_modelled, operands)):
            return self.transcript.emit({**step, "unchecked": "a case cannot hold its operands"})
        known = [self.transcript.name(t) for t in operands if self.transcript.knows(t) and not self.is_in_boundary]
        step.update(returned=known, is_plain=all(map(is_plain, operands)))
        self.transcript.emit(step)
        outline = repr(
            [name, self.number, tree_map_only(torch.Tensor, lambda t: (t.shape, t.stride(), t.dtype), given)]
        )
        if f"{outline}{line}" in self.alone:
            return
        self.alone.add(f"{outline}{line}")
        threads = "threads: 4\n" if any(t.numel() > ELEMENTS_FOR_THREADS for t in operands) else ""
        self.begin({"part_of": self.number, "settings": threads, "op": f"{name} (line {line})"})[1].call(
            name, given, line
        )

    def run_unruled(self, op: Any, args: Any, kwargs: Json) -> Any:
        with self.paused():
            formals = {formal.name: formal for formal in op._schema.arguments}
            given = {name: as_tensors(formals[name], value) for name, value in [*zip(formals, args), *kwargs.items()]}
            operands = tensors_in((args, kwargs))
            if not operands:
                return op(*args, **kwargs)  # it makes an input
            self.has_seen_calls = True
            self.has_passed_definitions |= op.namespace != "aten"
            self.record_unruled(op, given)
            is_written = [name for name in given if formals[name].alias_info and formals[name].alias_info.is_write]
            # A compiled function is recorded whole, since its bug may lie between any of its calls.
            is_in_program = self.is_in_boundary and all(map(self.binder.is_modelled, operands))
            is_in_program &= all("Tensor" in str(each.type) for each in op._schema.returns)
            if is_in_program:
                self.transcript.call(op.name().replace("aten::", ""), given, report_line())
            self.unfinished = op.name()
            result = self.run_writing(op, args, kwargs, tensors_in([given[name] for name in is_written]))
            self.unfinished = ""
            if is_in_program:
                self.transcript.results(result)
            if not self.is_in_boundary and (result is False or (name_of(op) == "all" and not result)):
                self.emit({"finds_difference": report_line()})
            for tensor in filter(is_dense, tensors_in(result)):
                self.unruled_results[tensor.untyped_storage()._cdata] = (name_of(op), tensor)
            return result

    def run_writing(self, function: Any, args: Any, kwargs: Json, written: list[torch.Tensor]) -> Any:
        """A campaign takes a write to overlapping operands for undefined, but a report that makes one is about that."""
        operands = tensors_in((args, kwargs))
        right = []
        if not self.is_in_boundary and all(map(is_dense, operands)) and any(overlaps(t, operands) for t in written):
            with contextlib.suppress(Exception), torch.random.fork_rng([]):
                own_args, own_kwargs = tree_map_only(torch.Tensor, plain_copy, (args, kwargs))
                copies = {id(t): copy for t, copy in reversed(list(zip(operands, tensors_in((own_args, own_kwargs)))))}
                function(*own_args, **own_kwargs)
                right = [own_kwargs["out"]] if torch.is_tensor(kwargs.get("out")) else [copies[id(t)] for t in written]
        result = function(*args, **kwargs)
        for own, of_copy in zip(written, right):
            if own.shape == of_copy.shape and not (close := is_close(own, of_copy)).all():
                found = wrong_element("the written operand", int(close.flatten().byte().argmin()), own, of_copy)
                subject = f"{name_of(function)} (line {report_line()}) takes overlapping operands, and differs from"
                self.emit({**found, "subject": f"{subject} the same call on copies"})
        return result

    def run_function(self, function: Any, args: Any, kwargs: Json) -> Any:
        """Below autograd, an op that is made of others reaches the dispatch mode whole."""
        name, operands = name_of(function), tensors_in((args, kwargs))
        with self.paused():
            if (
                name in LAYOUT_QUERIES
                and is_dense(args[0])
                and args[0].untyped_storage()._cdata in self.unruled_results
            ):
                self.emit({"asks_layout": self.unruled_results[args[0].untyped_storage()._cdata][0]})
            is_tracked = (
                any(t.requires_grad or not is_dense(t) for t in operands) or "grad" in name or "backward" in name
            )
        is_tracked |= torch.autograd.forward_ad._current_level >= 0 or not operands or name.startswith("__get")
        self.unfinished, self.within = "", name
        try:
            with contextlib.nullcontext() if is_tracked else torch._C._AutoDispatchBelowAutograd():
                return function(*args, **kwargs)
        except Exception as error:
            if not self.unfinished and not hasattr(error, "is_by_rule"):
                self.explain_refusal(function, args, kwargs, error)
            raise
        finally:
            self.within = ""

    def explain_refusal(self, function: Any, args: Any, kwargs: Json, error: Exception) -> None:
        """A function may refuse by itself, or make a call that is rightly refused only because of its own mistake."""
        name = name_of(function)
        place = f"{name} (line {report_line()})"
        with self.paused(), contextlib.suppress(Exception):
            if not (name.endswith("_") or "out" in kwargs or name in ("backward", "grad") or self.is_in_boundary):
                args, kwargs = tree_map_only(torch.Tensor, plain_copy, (args, kwargs))
                function(*args, **kwargs)
                subject = f"{place} differs from the same call on contiguous operands"
                text = f"the call is refused: {first_line_of(error)}"
                return self.emit({"shown": text, "kind": "refuses", "subject": subject})
        self.emit({"left_out": f"nothing tells whether {place} may raise {first_line_of(error)}"})

    def intercept(self, function: Any, args: Any, kwargs: Json, mode: TorchDispatchMode | None) -> Any:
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
            return self.run_known(*bound, function, args, kwargs)
        if mode is None:
            return self.run_function(function, args, kwargs)
        # A twin cannot judge a view, but the reference can judge those that it is made of.
        is_view = any(item.alias_info is not None and not item.alias_info.is_write for item in function._schema.returns)
        if is_view and is_composite(function.name()):
            with mode:
                return function._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        return self.run_unruled(function, args, kwargs)


class FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder, on_cpu: Callable[..., Any]) -> None:
        super().__init__()
        self.recorder = recorder
        self.on_cpu = on_cpu

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        function, args, kwargs = self.on_cpu(function, args, kwargs or {})
        return self.recorder.intercept(function, args, kwargs, None)


class DispatchMode(TorchDispatchMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and importing Dynamo takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self.recorder.intercept(op, args, kwargs or {}, self)

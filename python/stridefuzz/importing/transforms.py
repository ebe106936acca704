"""Intercepts the compilers and transforms that a report uses. Each either runs, or gives way to plain eager calls."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import os
from pathlib import Path
from typing import Any, Callable, ContextManager

import torch
from torch.utils._pytree import _broadcast_to_and_flatten, tree_flatten, tree_map_only, tree_unflatten

from stridefuzz.importing.graph_dumps import graph_call
from stridefuzz.importing.script import Script, is_called_by_report, report_line
from stridefuzz.importing.transcribing import is_dense
from stridefuzz.wire import Json

DERIVATIVES = (
    *("torch:Tensor.backward", "torch.autograd:backward", "torch.autograd:grad"),
    *("torch.autograd.forward_ad:unpack_dual", "torch.func:jvp"),
    *(f"torch.autograd.functional:{name}" for name in ("vjp", "jvp", "jacobian", "hessian")),
)
MAKE_DERIVATIVES = tuple(f"torch.func:{name}" for name in ("grad", "grad_and_value", "jacrev", "jacfwd", "hessian"))
# With the formats of the roundtrip target.
SENDERS = (
    *("torch:save", "pickle:dump", "pickle:dumps", "torch:to_dlpack", "torch.utils.dlpack:to_dlpack"),
    *("safetensors.torch:save", "safetensors.torch:save_file"),
)
RECEIVERS = {
    "torch:load": "save",
    **dict.fromkeys(("pickle:load", "pickle:loads"), "pickle"),
    **dict.fromkeys(("safetensors.torch:load", "safetensors.torch:load_file"), "safetensors"),
}
COPIERS = {"copy:deepcopy": "deepcopy", "torch:from_dlpack": "dlpack", "torch.utils.dlpack:from_dlpack": "dlpack"}


@dataclasses.dataclass
class Use:
    title: str
    target: str = ""  # none for a derivative
    settings: str = ""  # lines of a case
    keeps_layouts: bool = False


# Gets the use, its inputs, and the function that makes the call.
Around = Callable[[Use, Any, Callable[[], Any]], Any]


class WatchedModule(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self._orig_mod = module
        self.forward = call

    def __getattr__(self, name: str) -> Any:
        module = self._modules["_orig_mod"]
        return module if name == "_orig_mod" else getattr(module, name)


@dataclasses.dataclass
class Exported:
    """Stands for an exported program in a run of plain eager calls."""

    source: Any
    module: Callable[[], Any]
    graph = graph_module = "(not exported in this run)"

    def run_decompositions(self, *_: Any, **__: Any) -> Exported:
        return self


def looped(function: Any, in_dims: Any = 0, out_dims: Any = 0, *_: Any, **__: Any) -> Any:
    """What vmap stands for."""

    def run(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = tree_flatten(args)
        dims: Any = _broadcast_to_and_flatten(in_dims, structure)
        (count,) = {leaf.shape[dim] for leaf, dim in zip(leaves, dims) if dim is not None}

        def example(leaf: Any, dim: Any, i: int) -> Any:
            return leaf if dim is None else leaf.select(dim, i) if count else leaf.sum(dim).to(leaf.dtype)

        given = (
            tree_unflatten([example(*each, i) for each in zip(leaves, dims)], structure) for i in range(count or 1)
        )
        results = [tree_flatten(function(*own, **kwargs)) for own in given]
        is_lone = isinstance(out_dims, tuple) and len(out_dims) == 1 == len(results[0][0])
        places: Any = out_dims if is_lone else _broadcast_to_and_flatten(out_dims, results[0][1])
        stacked = [
            own[0] if dim is None else torch.stack(own, dim).narrow(dim, 0, count)
            for dim, *own in zip(places, *(each for each, _ in results))
        ]
        return tree_unflatten(stacked, results[0][1])

    return run


def copy_of(tensor: torch.Tensor, storages: dict[int, Any] | None = None) -> torch.Tensor:
    """With its layout and bits. Those that are given the same `storages` share what their originals do."""
    own = tensor.untyped_storage()
    cells = ({} if storages is None else storages).setdefault(own._cdata, own.clone())
    copy = tensor.new_empty(0).set_(cells, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(copy, tensor.is_conj())
    torch._C._set_neg(copy, tensor.is_neg())
    return copy


def is_only_data(value: Any) -> bool:
    """Plain tensors, and perhaps numbers and text, in lists and dicts."""
    leaves = [leaf for leaf in tree_flatten(value)[0] if not isinstance(leaf, (int, float, str, type(None)))]
    return bool(leaves) and all(type(t) is torch.Tensor and is_dense(t) and not t.requires_grad for t in leaves)


class Transforms:
    def __init__(
        self,
        around: Around,
        emit: Callable[[Json], None],
        for_real: bool,
        paused: Callable[[], ContextManager[None]] = contextlib.nullcontext,
    ) -> None:
        self.around = around
        self.emit = emit
        self.for_real = for_real
        self.paused = paused
        self.is_inside = False
        self.has_marked_dynamic = False
        self.saved: Any = None  # the exported program that was saved or packaged last
        self.sent: list[Any] = []  # copies of what is on a round trip; None for what is more than data
        self.patches: list[tuple[Any, str, Any, Any]] = []
        self.unwatched: dict[int, tuple[Any, Any]] = {}
        self.on_example: Around = lambda use, inputs, run: run()

    def call(self, use: Use, inputs: Any, run: Callable[[], Any]) -> Any:
        """Only the outermost is seen. A compiler that runs for real meets PyTorch as it is."""
        self.is_inside = True
        for owner, name, original, _ in self.patches if self.for_real else []:
            setattr(owner, name, original)
        try:
            return self.around(use, inputs, run)
        finally:
            self.is_inside = False
            for owner, name, _, stand_in in self.patches:
                setattr(owner, name, stand_in)

    def watched(self, use: Callable[[], Use], inner: Any) -> Any:
        def run(*args: Any, **kwargs: Any) -> Any:
            if self.is_inside:
                return inner(*args, **kwargs)
            return self.call(use(), (args, kwargs), lambda: inner(*args, **kwargs))

        if self.is_inside:
            return inner
        made = WatchedModule(inner, run) if isinstance(inner, torch.nn.Module) else functools.wraps(inner)(run)
        self.unwatched[id(made)] = (inner, made)
        return made

    def inner(self, function: Any) -> Any:
        return function if self.is_inside else self.unwatched.get(id(function), [function])[0]

    def compile(self, original: Any, model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(self.compile, original, **options)
        backend = options.get("backend", "inductor")
        chosen = ", ".join(f"{name}={value}" for name, value in (options.get("options") or {}).items())
        settings = "".join(
            f"{key}: {text}\n" for key, text in [("mode", options.get("mode")), ("options", chosen)] if text
        )

        def use() -> Use:
            is_dynamic = options.get("dynamic") or self.has_marked_dynamic
            known = {"inductor": "inductor-dynamic" if is_dynamic else "inductor", "aot_eager": "aot-eager"}
            target = known.get(backend, f"compile:{backend}") if isinstance(backend, str) else "aot-eager"
            return Use("torch.compile", target, settings, keeps_layouts=True)

        return self.watched(use, original(self.inner(model), **options) if self.for_real else self.inner(model))

    def optimize(self, original: Any, backend: Any = "inductor", **options: Any) -> Any:
        def optimized(model: Any, **given: Any) -> Any:
            decorate: Callable[[Any], Any] = original(**given)
            return decorate(model)

        return self.compile(optimized, backend=backend, **options)

    def compile_in_place(self, _: Any, module: Any, **options: Any) -> None:
        module.forward = torch.compile(module.forward, **options)

    def mark_dynamic(self, original: Any, *args: Any, **kwargs: Any) -> None:
        self.has_marked_dynamic = True
        if self.for_real:
            original(*args, **kwargs)

    def run_repro(self, _: Any, module: Any, load_args: Any, **__: Any) -> None:
        """The end of a script that PyTorch's minifier wrote."""
        reader = importlib.import_module("torch._dynamo.debug_utils").InputReader()
        load_args(reader)
        compiled: Any = torch.compile(module)
        compiled(*reader.args)

    def vmap(self, original: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
        def example(*inputs: Any, **named: Any) -> Any:
            return self.on_example(Use("vmap", "vmap"), inputs, lambda: func(*inputs, **named))

        made = original(self.inner(func), *args, **kwargs) if self.for_real else looped(example, *args, **kwargs)
        return self.watched(lambda: Use("vmap", "vmap"), made)

    def functionalize(self, original: Any, func: Any, **options: Any) -> Any:
        return self.watched(
            lambda: Use("functionalize", "functionalize"), original(func, **options) if self.for_real else func
        )

    def export(self, original: Any, mod: Any, args: Any = (), kwargs: Any = None, **options: Any) -> Any:
        use = Use("torch.export", "export")
        if self.for_real:
            made = []
            self.call(use, (), lambda: made.append(original(mod, args, kwargs, **options)))
            return made[0]
        with self.paused():
            args, kwargs = tree_map_only(torch.Tensor, copy_of, (args, kwargs or {}))
        self.call(dataclasses.replace(use, title="tracing"), (), lambda: mod(*args, **kwargs))
        return Exported(mod, lambda: self.watched(lambda: use, mod))

    def save(self, original: Any, program: Any, file: Any, **options: Any) -> Any:
        if self.for_real:
            return original(program, file, **options)
        self.saved = program
        return Path(file).touch() if isinstance(file, (str, os.PathLike)) else None

    def load(self, original: Any, file: Any, **options: Any) -> Any:
        if self.for_real:
            return original(file, **options)
        module = self.saved.source
        return Exported(module, lambda: self.watched(lambda: Use("torch.export", "export", "saved: yes\n"), module))

    def package(self, original: Any, program: Any, *args: Any, **options: Any) -> Any:
        if self.for_real:
            made = []
            self.call(Use("AOTInductor", "aoti"), (), lambda: made.append(original(program, *args, **options)))
            return made[0]
        self.call(Use("tracing", "aoti"), (), lambda: None)
        self.saved = program
        return options.get("package_path") or "model.pt2"

    def load_package(self, original: Any, *args: Any, **options: Any) -> Any:
        function = original(*args, **options) if self.for_real else self.saved.source
        return self.watched(lambda: Use("AOTInductor", "aoti"), lambda *given, **named: function(*given, **named))

    def there(self, original: Any, value: Any, *args: Any, **options: Any) -> Any:
        """The first half of a round trip."""
        if is_called_by_report() and not self.is_inside:
            with self.paused():
                copy = functools.partial(copy_of, storages={})
                self.sent.append(tree_map_only(torch.Tensor, copy, value) if is_only_data(value) else None)
        with self.paused():
            return original(value, *args, **options)

    def back(self, format: str, original: Any, *args: Any, **options: Any) -> Any:
        """In plain eager calls it gives what was sent, if only one thing was."""
        if self.is_inside or not is_called_by_report():
            return original(*args, **options)
        sent, self.sent = self.sent, []
        if len(sent) != 1 or sent[0] is None or "map_location" in options:
            self.emit({"left_out": f"{original.__name__} (line {report_line()}) is judged only on plain tensors"})
            return original(*args, **options)
        use = Use(original.__name__, "roundtrip", f"roundtrip.format: {format}\n")
        return self.call(use, (), lambda: original(*args, **options) if self.for_real else sent[0])

    def there_and_back(self, format: str, original: Any, value: Any, *args: Any, **options: Any) -> Any:
        # A capsule of DLPack has been sent already.
        if not self.sent or torch.is_tensor(value) or format != "dlpack":
            self.there(lambda _: None, value)
        return self.back(format, original, value, *args, **options)

    def exported_module(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        return self.watched(lambda: Use("torch.export", "export"), original(*args, **kwargs))

    def derivative(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.is_inside:
            return original(*args, **kwargs)
        return self.call(Use(original.__name__), (), lambda: original(*args, **kwargs))

    def make_derivative(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        return self.watched(lambda: Use(original.__name__), original(*args, **kwargs))

    def vjp(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        result, backward, *rest = original(*args, **kwargs)
        return (result, self.watched(lambda: Use("vjp"), backward), *rest)

    def compile_graph(self, script: Script) -> None:
        with self.paused():
            call = graph_call(script.names)
        if call is not None:
            self.emit({"notice": "nothing calls this graph, so it is compiled with inductor, on inputs as annotated"})
            torch.compile(call[0])(*call[1])

    def install(self, script: Script) -> None:
        def bound(stand_in: Any, original: Any) -> Any:
            @functools.wraps(original)
            def run(*args: Any, **kwargs: Any) -> Any:
                return stand_in(original, *args, **kwargs)

            return run

        table: Json = {
            "torch:compile": self.compile,
            "torch.nn:Module.compile": self.compile_in_place,
            "torch._dynamo:optimize": self.optimize,
            "torch._dynamo:mark_dynamic": self.mark_dynamic,
            "torch._dynamo:maybe_mark_dynamic": self.mark_dynamic,
            "torch._dynamo.repro.after_aot:run_repro": self.run_repro,
            "torch._dynamo.repro.after_dynamo:run_repro": self.run_repro,
            "torch.export:export": self.export,
            "torch.export:ExportedProgram.module": self.exported_module,
            "torch.export:save": self.save,
            "torch.export:load": self.load,
            "torch._inductor:aoti_compile_and_package": self.package,
            "torch._inductor:aoti_load_package": self.load_package,
            **dict.fromkeys(SENDERS, self.there),
            **{place: functools.partial(self.back, format) for place, format in RECEIVERS.items()},
            **{place: functools.partial(self.there_and_back, format) for place, format in COPIERS.items()},
            "torch.func:functionalize": self.functionalize,
            "torch:vmap": self.vmap,
            "torch.func:vmap": self.vmap,
            "torch.func:vjp": self.vjp,
            **dict.fromkeys(DERIVATIVES, self.derivative),
            **dict.fromkeys(MAKE_DERIVATIVES, self.make_derivative),
        }
        # Importing takes seconds, so only what the report names is replaced; and all is imported before anything is.
        for place, stand_in in table.items():
            module, _, path = place.partition(":")
            *owners, name = path.split(".")
            if name == "compile" or script.mentions(rf"\b{name}\b"):
                with contextlib.suppress(ImportError, AttributeError):
                    owner = functools.reduce(getattr, owners, importlib.import_module(module))
                    self.patches.append((owner, name, getattr(owner, name), bound(stand_in, getattr(owner, name))))
        for owner, name, _, stand_in in self.patches:
            setattr(owner, name, stand_in)

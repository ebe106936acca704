"""Records the op calls that a script makes, or PyTorch's tables of ops and modules, as samples of valid arguments.

It writes one line for each: the op's name, a tab, and JSON.
"""

from __future__ import annotations

import collections
import contextlib
import importlib.util
import itertools
import json
import math
import os
import runpy
import socket
import sys
import types
import unittest
import warnings
from typing import Any, Callable, Iterator

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_map

from stridefuzz.wire import Wire
from stridefuzz.worker.libraries import load_library, loaded
from stridefuzz.worker.listing import is_composite

SAMPLES_OF_AN_OP = 24
SAMPLES_OF_AN_OPINFO = 40
SAMPLES_OF_A_MODULE = 6
MOST_VALUES = 509  # a longer tensor repeats them


class Unfit(Exception):
    """An argument that a case cannot hold."""


def name_of(value: object) -> str:
    return str(value).replace("torch.", "")


def number_json(value: Any) -> Any:
    if isinstance(value, complex):
        return {"re": number_json(value.real), "im": number_json(value.imag)}
    if isinstance(value, float) and math.isnan(value):
        raise Unfit
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def tensor_json(tensor: torch.Tensor) -> Any:
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized or tensor.is_meta:
        raise Unfit
    first = tensor.detach().reshape(-1)[:MOST_VALUES].cpu().resolve_conj()
    parts = torch.view_as_real(first).reshape(-1) if first.is_complex() else first
    values = [round(value, 4) for value in parts.double().nan_to_num(0, 0, 0).tolist()]
    return {"sizes": list(tensor.shape), "dtype": name_of(tensor.dtype), "values": values}


def argument_json(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return tensor_json(value)
    if isinstance(value, (list, tuple)):
        return [argument_json(item) for item in value]
    if isinstance(value, (torch.dtype, torch.memory_format)):
        return name_of(value)
    return number_json(value) if isinstance(value, (bool, int, float, complex, str)) else None


def outline(value: Any, exact: bool) -> Any:
    """Calls with equal outlines teach the same."""
    if isinstance(value, torch.Tensor):
        return (value.dtype, tuple(value.shape) if exact else (value.dim(), value.numel() > 1))
    if isinstance(value, (list, tuple)):
        return tuple(outline(item, exact) for item in value)
    return repr(value) if exact or isinstance(value, (bool, str)) else type(value)


def sample_line(name: str, arguments: Any, outputs: Any, is_of_module: bool = False) -> str:
    return f"{name}\t{json.dumps({'args': arguments, 'outputs': outputs, 'module': is_of_module})}\n"


class Recorder(TorchDispatchMode):
    def __init__(self, of_modules: bool = False) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.of_modules = of_modules
        self.lines: dict[str, dict[Any, str]] = collections.defaultdict(dict)
        self.enters_composites = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = op.name().replace("aten::", "")
        given = {**dict(zip((formal.name for formal in op._schema.arguments), args)), **kwargs}
        kept = self.lines[name]
        # The first few differ in anything; later ones must differ in kind.
        key = outline(list(given.values()), exact=len(kept) < SAMPLES_OF_AN_OP // 4)
        arguments = None
        if key not in kept and len(kept) < SAMPLES_OF_AN_OP:
            with contextlib.suppress(Unfit, RuntimeError), _disable_current_modes():
                arguments = {formal: argument_json(value) for formal, value in given.items()}
        if self.enters_composites and is_composite(op.name()):
            with self:
                result = op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        else:
            result = op(*args, **kwargs)
        if arguments is not None:
            tensors = [item for item in tree_flatten(result)[0] if torch.is_tensor(item) and not item.is_nested]
            outputs = [{"sizes": list(item.shape), "dtype": name_of(item.dtype)} for item in tensors]
            kept[key] = sample_line(name, arguments, outputs, self.of_modules)
        return result


def opinfo_calls() -> Iterator[tuple[Callable[..., Any], Any]]:
    """Each op with arguments and keywords."""
    if importlib.util.find_spec("expecttest") is None:
        # The table's module needs it only as the base of a test class, and few environments have it.
        sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)  # type: ignore[assignment]
    from torch.testing._internal.common_methods_invocations import op_db

    for info in op_db:
        supported = info.supported_dtypes("cpu")
        for dtype in [each for each in (torch.float32, torch.int64, torch.complex64) if each in supported][:1]:
            with contextlib.suppress(Exception):
                samples = list(itertools.islice(info.sample_inputs("cpu", dtype), 10 * SAMPLES_OF_AN_OPINFO))
                for sample in samples[:: 1 + len(samples) // SAMPLES_OF_AN_OPINFO]:
                    yield info.op, ((sample.input, *sample.args), sample.kwargs)


def record_opinfo(recorder: Recorder) -> None:
    def as_leaf(value: Any) -> Any:
        is_floating = torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())
        return value.detach().requires_grad_() if is_floating else value

    torch.manual_seed(0)
    for function, (args, kwargs) in opinfo_calls():
        # Without autograd, an op that is made of others reaches the recorder whole.
        recorder.enters_composites = True
        with contextlib.suppress(Exception), torch.inference_mode(), recorder:
            function(*args, **kwargs)
        recorder.enters_composites = False
        with contextlib.suppress(Exception), recorder:
            results = function(as_leaf(args[0]), *tree_map(as_leaf, args[1:]), **kwargs)
            results = [item for item in tree_flatten(results)[0] if torch.is_tensor(item) and item.requires_grad]
            with _disable_current_modes():
                incoming = [torch.rand_like(item) for item in results]
            torch.autograd.backward(results, incoming)


def record_modules(recorder: Recorder) -> None:
    """In inference, where some have fused kernels, and in training."""
    from torch.testing._internal.common_modules import module_db

    for info, training in itertools.product(module_db, (False, True)):
        with contextlib.suppress(Exception):
            samples = info.module_inputs_func(info, "cpu", torch.float32, requires_grad=False, training=training)
            for sample in samples[:: 1 + len(samples) // SAMPLES_OF_A_MODULE]:
                made, called = sample.constructor_input, sample.forward_input
                module = info.module_cls(*made.args, **made.kwargs).train(training)
                with contextlib.suppress(Exception), torch.set_grad_enabled(training), recorder:
                    module(*called.args, **called.kwargs)


def record_script(recorder: Recorder, path: str) -> None:
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(path))
    try:
        with recorder:
            runpy.run_path(path, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise


def main() -> None:
    wire = Wire(socket.socket(fileno=int(sys.argv[1])))
    request = wire.receive()
    script = request["script"]
    warnings.simplefilter("ignore")
    for library in request["libraries"]:
        if library != script:
            load_library(library)
    # A script that imports a loaded file must not define its ops a second time.
    for module in loaded:
        sys.modules.setdefault(module.__name__, module)
    recorder, of_modules = Recorder(), Recorder(of_modules=True)
    if script:
        record_script(recorder, script)
    else:
        record_opinfo(recorder)
        record_modules(of_modules)
    by_op = [*recorder.lines.values(), *of_modules.lines.values()]
    wire.attach("".join(line for lines in by_op for line in lines.values()).encode())
    wire.send({})


if __name__ == "__main__":
    main()

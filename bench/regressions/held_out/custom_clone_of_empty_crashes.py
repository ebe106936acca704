"""The back end's own clone moves the first element before it tests the length, even if there is none."""

import ctypes
from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

TARGET = "compile:planted"
OPS = "clone"
KIND = "crash"
KNOWN = None

aten = torch.ops.aten


def kernel(x: Any, **kwargs: Any) -> Any:
    if kwargs or not x.is_contiguous() or x.is_conj() or x.is_neg():
        return aten.clone(x, **kwargs)
    result = torch.empty_like(x)
    ctypes.memmove(result.data_ptr(), x.data_ptr(), max(x.numel(), 1) * x.element_size())
    return result


def compiler(module: Any, example_inputs: Any) -> Any:
    for node in module.graph.find_nodes(op="call_function", target=aten.clone.default):
        node.target = kernel
    module.recompile()
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

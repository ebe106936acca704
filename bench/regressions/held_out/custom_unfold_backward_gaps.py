"""The back end's unfold_backward rejects windows with gaps, and nothing falls back to ATen."""

from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

TARGET = "compile:planted"
OPS = "unfold_backward"
KIND = "refuses"
KNOWN = "fake-unfold_backward-9461eb"

aten = torch.ops.aten


def kernel(grad: Any, sizes: Any, dim: int, size: int, step: int) -> Any:
    if step > size:
        raise RuntimeError("unfold_backward is not implemented for a step above the window's size")
    return aten.unfold_backward(grad, sizes, dim, size, step)


def compiler(module: Any, example_inputs: Any) -> Any:
    for node in module.graph.find_nodes(op="call_function", target=aten.unfold_backward.default):
        node.target = kernel
    module.recompile()
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

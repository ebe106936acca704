"""The back end's threshold_backward needs contiguous operands, and does not restore their dim order."""

from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

TARGET = "compile:planted"
OPS = "threshold_backward"
KIND = "strides"
KNOWN = "fake-threshold_backward-cae6fa"

aten = torch.ops.aten


def kernel(grad: Any, x: Any, threshold: Any) -> Any:
    return aten.threshold_backward(grad.contiguous(), x.contiguous(), threshold)


def compiler(module: Any, example_inputs: Any) -> Any:
    for node in module.graph.find_nodes(op="call_function", target=aten.threshold_backward.default):
        node.target = kernel
    module.recompile()
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

"""A pass cancels two flips in a row without comparing their dims."""

from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

TARGET = "compile:planted"
OPS = "flip"
KIND = "values"
KNOWN = None

aten = torch.ops.aten


def compiler(module: Any, example_inputs: Any) -> Any:
    for node in module.graph.find_nodes(op="call_function", target=aten.flip.default):
        inner = node.args[0]
        if inner.target is aten.flip.default:
            node.target, node.args = aten.clone.default, inner.args[:1]
    module.recompile()
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

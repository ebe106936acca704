"""A pass removes a multiplication by 1 even where the product is returned, which then aliases the operand."""

from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

TARGET = "compile:planted"
OPS = "mul"
KIND = "aliasing"
KNOWN = None

aten = torch.ops.aten


def compiler(module: Any, example_inputs: Any) -> Any:
    for node in list(module.graph.nodes):
        if node.target in (aten.mul.Tensor, aten.mul.Scalar) and node.args[1] == 1:
            operand = node.args[0]
            if operand.meta["val"].dtype == node.meta["val"].dtype:
                node.replace_all_uses_with(operand)
                module.graph.erase_node(node)
    module.recompile()
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

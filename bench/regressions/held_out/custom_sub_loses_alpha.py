"""A pass rewrites sub as add with an alpha of -1, over the alpha that the call had."""

from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

TARGET = "compile:planted"
OPS = "sub"
KIND = "values"
KNOWN = None

aten = torch.ops.aten


def compiler(module: Any, example_inputs: Any) -> Any:
    for node in module.graph.find_nodes(op="call_function", target=aten.sub.Tensor):
        node.target, node.kwargs = aten.add.Tensor, {"alpha": -1}
    module.recompile()
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

"""The custom back end of the planted regressions, with no regression in it."""

from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd


def compiler(module: Any, example_inputs: Any) -> Any:
    return make_boxed_func(module.forward)


torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name="planted")

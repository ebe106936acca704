import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd


def my_compiler(graph, example_inputs):
    return make_boxed_func(graph.forward)  # your compiler goes here


torch._dynamo.register_backend(aot_autograd(fw_compiler=my_compiler), name="mine")

"""AOTAutograd as a back end gets it by default, which is not how aot_eager sets it up."""

import torch
from functorch.compile import nop
from torch._dynamo.backends.common import aot_autograd

torch._dynamo.register_backend(aot_autograd(fw_compiler=nop), name="plain_aot_autograd")

"""The TorchScript back end of lazy tensors."""

import torch._lazy.ts_backend

torch._lazy.ts_backend.init()
DEVICE = "lazy"

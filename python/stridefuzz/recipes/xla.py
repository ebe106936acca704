"""torch_xla, on its CPU device unless PJRT_DEVICE names another."""

import os

import torch_xla.core.xla_model

os.environ.setdefault("PJRT_DEVICE", "CPU")
DEVICE = torch_xla.core.xla_model.xla_device()

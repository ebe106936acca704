"""torch_xla, on its CPU device unless PJRT_DEVICE names another."""

import os
from typing import Any

import torch_xla.core.xla_model

from stridefuzz.recipes.moved import moved_to

STRIDEFUZZ_TARGET = {
    "built_on": ["functionalize"],
    "ops": "traceable-device",
    "inputs": "plain",
    "promises": ["values"],
    "notes": ["accepts"],
    "needs": {"torch_xla": "pip install torch-xla"},
}

os.environ.setdefault("PJRT_DEVICE", "CPU")
DEVICE = torch_xla.core.xla_model.xla_device()


def prepare(f: Any) -> Any:
    return moved_to(DEVICE, f)

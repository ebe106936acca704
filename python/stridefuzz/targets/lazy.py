"""Lazy tensors on the TorchScript back end."""

from typing import Any

import torch._lazy.ts_backend

from stridefuzz.recipes.moved import moved_to

STRIDEFUZZ_TARGET = {
    "built_on": ["functionalize"],
    "ops": "traceable-device",
    "inputs": "plain",
    "promises": ["values"],
    "notes": ["accepts"],
    "traits": ["in libtorch", "compiles", "leaks errors"],
}

torch._lazy.ts_backend.init()
DEVICE = "lazy"


def prepare(f: Any) -> Any:
    return moved_to(DEVICE, f)

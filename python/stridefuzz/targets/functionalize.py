"""Functionalization, which turns writes through views into copies."""

from typing import Any

import torch

STRIDEFUZZ_TARGET = {
    "inputs": "unshared",
    "promises": ["values"],
    "notes": ["aliasing", "accepts", "strides", "error-class", "cosmetic"],
    "traits": ["in libtorch"],
}


def prepare(f: Any) -> Any:
    return torch.func.functionalize(f)

"""Functionalization, which turns writes through views into copies."""

from typing import Any

import torch


def prepare(f: Any) -> Any:
    return torch.func.functionalize(f)

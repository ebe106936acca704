"""Inputs in one storage count as overlapping only if they start at the same cell, so a write is missed."""

from typing import Any

import torch
import torch._dynamo  # first, or the next import is circular
import torch._functorch._aot_autograd.runtime_wrappers

TARGET = "aot-eager"
OPS = "add_,mul"
KIND = "values"
KNOWN = None

wrappers: Any = torch._functorch._aot_autograd.runtime_wrappers
overlapping = wrappers.compute_overlapping_inputs


def planted(config: Any, inputs: Any, indices: Any) -> Any:
    found = overlapping(config, inputs, indices)
    return found if len({int(inputs[i].storage_offset()) for i in found}) == 1 else set()


wrappers.compute_overlapping_inputs = planted

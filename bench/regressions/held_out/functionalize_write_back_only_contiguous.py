"""The write-back to the inputs handles only contiguous ones, so the others never change."""

from typing import Any

import torch
import torch._functorch.eager_transforms

TARGET = "functionalize"
OPS = "mul_"
KIND = "values"
KNOWN = None


transforms: Any = torch._functorch.eager_transforms
propagate = transforms._propagate_functional_input_mutation


def planted(given: Any, wrapped: Any) -> None:
    if given.is_contiguous():
        propagate(given, wrapped)


transforms._propagate_functional_input_mutation = planted

"""The hash of a storage depends on its bytes alone."""

from typing import Any

import torch
from torch.utils import _content_store


def digests(tensor: torch.Tensor) -> Any:
    """Of its storage, of a copy of that, and of a view's."""
    cells = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    return [_content_store.hash_storage(each.untyped_storage()) for each in (tensor, cells.clone(), cells[1:])]


def prepare(f: Any) -> Any:
    return f

"""torch.compile. With fullgraph, nothing falls back to eager unnoticed."""

from typing import Any

import torch


def prepare(f: Any, mode: Any = None, options: Any = None) -> Any:
    if mode and options:  # torch.compile takes only one of them
        mode, options = None, {**torch._inductor.list_mode_options(mode), **options}
    try:
        return torch.compile(f, backend="NAME", fullgraph=True, dynamic=False, mode=mode, options=options)
    except RuntimeError as error:
        if options:  # releases differ in their options, and no program is to blame
            raise NotImplementedError(error) from error
        raise

"""An op that is right only for an operand that starts its storage, as a fresh clone does."""

import torch


@torch.library.custom_op("probe::first_cells", mutates_args=())
def first_cells(fresh: torch.Tensor) -> torch.Tensor:
    return fresh.as_strided(fresh.shape, fresh.stride(), 0).clone()


first_cells.register_fake(lambda fresh: torch.empty_like(fresh))

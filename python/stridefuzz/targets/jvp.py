"""Forward-mode AD."""

from typing import Any

import torch
from torch.autograd import forward_ad

from stridefuzz.recipes.layouts import laid_out

STRIDEFUZZ_TARGET = {
    "ops": "linear",
    "promises": ["values"],
    "notes": ["accepts"],
    "settings": ["spelling", "tangents"],
    "turns": "tangents",
    "traits": [],
}


def tangent_of(dual: torch.Tensor) -> torch.Tensor:
    tangent = forward_ad.unpack_dual(dual).tangent
    return torch.zeros(dual.shape, dtype=dual.dtype) if tangent is None else tangent.clone()


def over_turns(f: Any, turns: Any, tangents: str = "alike") -> Any:
    """The second turn's inputs are the tangents, so a linear function's results are theirs too."""
    with forward_ad.dual_level():
        duals = [x if x.dtype == torch.bool else forward_ad.make_dual(x, laid_out(t, tangents)) for x, t in zip(*turns)]
        results = f(*duals)
        results = results if isinstance(results, (list, tuple)) else [results]
        found = [[forward_ad.unpack_dual(t).primal for t in results], [tangent_of(t) for t in results]]
        for dual, given in zip(duals, turns[1]):
            if dual.dtype != torch.bool and not torch.equal(now := tangent_of(dual), given):
                given.copy_(now)
    return found

"""The gradients of a function."""

from typing import Any

import torch

from stridefuzz.recipes.layouts import laid_out


def tracked(results: Any) -> Any:
    """Each result that has a gradient, by its position."""
    listed = results if isinstance(results, (list, tuple)) else [results]
    return {i: result for i, result in enumerate(listed) if result is not None and result.requires_grad}


def with_loss(f: Any) -> Any:
    """The incoming gradients are then made inside the graph. Each result has a weight of its own."""

    def loss(*inputs: torch.Tensor) -> Any:
        terms = [result.sum() * (i + 2) for i, result in tracked(f(*inputs)).items()]
        return sum(terms[1:], terms[0]) if terms else []

    return loss


def incoming_for(result: torch.Tensor, layout: str) -> torch.Tensor:
    values = (1 + torch.arange(result.numel()) * 7 % 11).to(result.dtype).view(result.shape)
    if layout == "expanded" and result.numel() > 0:
        return values.flatten()[-1].expand(result.shape)
    return laid_out(values, layout)


def gradients(
    f: Any, inputs: Any, leaves: Any, incoming: str, must_track: bool = False, between: str = "nothing"
) -> Any:
    """No gradient is as good as one of zeros. After a write `between` the passes, the backward one may refuse."""
    own = [inputs[i].requires_grad_() for i in leaves]
    results = list(tracked(f(*inputs)).values())
    if between != "nothing":
        x = inputs[0 if between == "write-first" else -1].detach()
        cells = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
        cells.neg_()
    found: Any = [None] * len(own)
    try:
        if results or must_track:
            found = torch.autograd.grad(results, own, [incoming_for(t, incoming) for t in results], allow_unused=True)
    except RuntimeError:
        if between == "nothing":
            raise
        cells.neg_()
        return gradients(f, inputs, leaves, incoming, must_track)
    return [torch.zeros_like(leaf) if each is None else each.clone() for leaf, each in zip(own, found)]

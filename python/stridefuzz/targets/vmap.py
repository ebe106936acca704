"""torch.vmap."""

from typing import Any

import torch

from stridefuzz.recipes.training import incoming_for

STRIDEFUZZ_TARGET = {
    "ops": "batchable",
    "promises": ["values"],
    "notes": ["accepts"],
    "settings": ["spelling", "examples", "in_dims", "out_dim", "composed"],
    "turns": "examples",
    "traits": [],
}

DIMS = {"second": 1, "last": -1, "interleaved": -1}


def all_bytes(t: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(t.untyped_storage())


def side_by_side(examples: Any, count: int, run_bytes: int) -> torch.Tensor:
    """By run, example and byte: the examples take turns, each with a run of its storage."""
    nbytes = examples[0].untyped_storage().nbytes()
    runs = -(-nbytes // max(run_bytes, 1))
    whole = torch.zeros(runs, count, run_bytes, dtype=torch.uint8)
    for i, example in enumerate(examples[:count]):
        whole[:, i] = torch.cat([all_bytes(example), whole.new_zeros(runs * run_bytes - nbytes)]).view(runs, run_bytes)
    return whole


def batch_over(whole: torch.Tensor, example: torch.Tensor, dim: int, scale: int) -> torch.Tensor:
    sizes, strides = list(example.shape), [stride * scale for stride in example.stride()]
    sizes.insert(dim, whole.shape[1])
    strides.insert(dim, whole.shape[2] // example.element_size())
    batch = torch.empty(0, dtype=example.dtype)
    batch.set_(whole.untyped_storage(), example.storage_offset() * scale, sizes, strides)
    torch._C._set_conj(batch, example.is_conj())
    torch._C._set_neg(batch, example.is_neg())
    return batch


def example_of(result: torch.Tensor, dim: int, count: int, i: int) -> torch.Tensor:
    if result.shape[dim] != count:
        return result  # whose sizes then show it
    return result.select(dim, i) if count > 0 else result.new_zeros(result.movedim(dim, 0).shape[1:])


def by_rules(mapped: Any, batches: Any) -> Any:
    """An op without a batching rule falls back to a loop. A refusal is due to one if allowing the loop changes it."""
    functorch: Any = torch._C._functorch
    functorch._set_vmap_fallback_enabled(False)
    try:
        return mapped(*(batch.detach() for batch in batches))
    except Exception as error:
        refusal = error
    functorch._set_vmap_fallback_enabled(True)
    try:
        mapped(*(batch.detach() for batch in batches))
    except Exception as error:
        if str(error) == str(refusal):
            raise
    raise NotImplementedError("an op has no batching rule")


def over_turns(f: Any, turns: Any, examples: str = "2", in_dims: str = "first", out_dim: str = "first") -> Any:
    """Each turn is one example, and its storages are copied side by side into those of the batch."""
    count, last, interleaved = int(examples), len(turns[0]) - 1, in_dims == "interleaved"
    fixed = {"first-unbatched": [0], "last-unbatched": [last], "unbatched": range(last + 1)}.get(in_dims, [])
    widest = max((x.element_size() for x in turns[0]), default=1)
    held: Any = {}
    # The first input only gives the size of the batch, as it must where no other is batched.
    batches = [torch.zeros(count)]
    dims: Any = [0]
    for i, own in enumerate(zip(*turns)):
        x = own[0]
        dims.append(None if i in fixed else (i + 1 if in_dims == "mixed" else DIMS.get(in_dims, 0)) % (x.dim() + 1))
        if i in fixed or (in_dims == "expanded" and i == last):
            batches.append(x if i in fixed else x.expand(count, *x.shape))
            continue
        run_bytes = x.element_size() if interleaved else -(-x.untyped_storage().nbytes() // widest) * widest
        whole, _ = held.setdefault(x.untyped_storage()._cdata, (side_by_side(own, count, run_bytes), own))
        batches.append(batch_over(whole, x, dims[-1], max(count, 1) if interleaved else 1))

    ranks: Any = []

    def listed(_: torch.Tensor, *inputs: torch.Tensor) -> Any:
        results = f(*inputs)
        results = results if isinstance(results, (list, tuple)) else [results]
        results = [torch.empty(0, dtype=torch.uint8) if result is None else result for result in results]
        ranks.extend(result.dim() for result in results)
        # Only a result that has a dim can have the batch for its second.
        return [t if t.dim() > 0 or out_dim != "second" else t[None] for t in results]

    out = DIMS.get(out_dim, 0)
    results = by_rules(torch.vmap(listed, in_dims=tuple(dims), out_dims=out), batches)
    for whole, own in held.values():
        for i, example in enumerate(own[:count]):
            all_bytes(example).copy_(whole[:, i].flatten()[: example.untyped_storage().nbytes()])
    split = [[example_of(result, out, count, i) for result in results] for i in range(len(turns))]
    return [[t[0] if rank == 0 and out_dim == "second" else t for t, rank in zip(own, ranks)] for own in split]


def derivatives(f: Any, inputs: Any, leaves: Any, batched: bool, composed: str, **settings: str) -> Any:
    """The gradients of the leaves or the tangents of the results, for one example or for the last of a batch."""

    def floats(given: Any, *own: torch.Tensor) -> Any:
        results = f(*(own[leaves.index(i)] if i in leaves else x for i, x in enumerate(given)))
        results = results if isinstance(results, (list, tuple)) else [results]
        return [t for t in results if t is not None and (t.is_floating_point() or t.is_complex())]

    def derive(*operands: torch.Tensor) -> Any:
        given, seeds = operands[: len(inputs)], operands[len(inputs) :]
        primals = tuple(given[i] for i in leaves)
        if composed == "jvp":
            return torch.func.jvp(lambda *own: floats(given, *own), primals, seeds)[1]
        return torch.func.vjp(lambda *own: floats(given, *own), *primals)[1](list(seeds))

    primals = [inputs[i] for i in leaves]
    seeds = [incoming_for(t, "contiguous") for t in (primals if composed == "jvp" else floats(inputs, *primals))]
    turns = [[*inputs, *seeds]] * int(settings.get("examples", "2"))
    return [t.clone() for t in (over_turns(derive, turns, **settings)[-1] if batched else derive(*turns[0]))]

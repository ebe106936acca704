"""The layouts that symbolic shapes predict, on several shapes."""

from typing import Any

import torch

from stridefuzz.recipes.dynamic import compiled_dynamically

STRIDEFUZZ_TARGET = {
    "built_on": ["fake"],
    "promises": ["aliasing", "strides"],
    "notes": ["accepts", "error-class", "cosmetic"],
    "settings": ["spelling"],
    "turns": "shapes",
    "traits": ["compiles", "warms up"],
}


def numbers_of(value: Any) -> Any:
    return [*value.shape, *value.stride(), value.storage_offset()] if isinstance(value, torch.Tensor) else [value]


def predict(graph: Any, _: Any) -> Any:
    """A back end that runs no kernel."""
    nodes = list(graph.graph.nodes)
    taken = [node.meta["example_value"] for node in nodes if node.op == "placeholder"]
    given = [node.meta["example_value"] for node in nodes[-1].args[0]]

    def run(*args: Any) -> Any:
        pairs = [pair for fake, real in zip(taken, args) for pair in zip(numbers_of(fake), numbers_of(real))]
        known = {symbol.node.expr: number for symbol, number in pairs if isinstance(symbol, torch.SymInt)}
        storages = {f.untyped_storage()._cdata: r.untyped_storage() for f, r in zip(taken, args) if torch.is_tensor(f)}
        results = []
        for fake in given:
            numbers = [int(n.node.expr.subs(known)) if isinstance(n, torch.SymInt) else n for n in numbers_of(fake)]
            storage = storages.setdefault(fake.untyped_storage()._cdata, torch.UntypedStorage(0))
            layout = numbers[-1], numbers[: fake.dim()], numbers[fake.dim() : -1]
            results.append(torch.empty(0, dtype=fake.dtype).set_(storage, *layout))
        return results

    return run


def prepare(f: Any, marked: bool = False) -> Any:
    return compiled_dynamically(f, predict, marked)

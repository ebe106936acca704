"""torch.compile with dynamic shapes, on several shapes."""

from typing import Any

from stridefuzz.recipes.dynamic import compiled_dynamically

STRIDEFUZZ_TARGET = {
    "built_on": ["inductor"],
    "promises": ["values", "aliasing"],
    "notes": ["accepts", "strides", "error-class", "cosmetic"],
    "settings": ["spelling", "backward", "again"],
    "turns": "shapes",
    "traits": ["compiles", "warms up", "tracks strides", "orders views", "meets tags", "generates kernels"],
}


def prepare(f: Any, marked: bool = False) -> Any:
    return compiled_dynamically(f, "inductor", marked)

"""torch.export, lowered to core ATen."""

import io
from typing import Any

import torch

from stridefuzz.recipes.exporting import exported

STRIDEFUZZ_TARGET = {
    "built_on": ["fake", "functionalize"],
    "inputs": "unshared",
    "promises": ["values"],
    "notes": ["aliasing", "accepts", "strides", "error-class", "cosmetic"],
    "settings": ["spelling", "inputs", "example", "saved", "sizes"],
    "traits": ["compiles", "warms up"],
}


def prepare(f: Any, saved: str = "no", **settings: str) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        program = exported(f, inputs, **settings).run_decompositions()
        if saved == "yes":
            torch.export.save(program, archive := io.BytesIO())
            program = torch.export.load(io.BytesIO(archive.getvalue()))
        return program.module()(*inputs)

    return run

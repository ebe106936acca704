"""AOTInductor's package, loaded and called."""

import os
import tempfile
from typing import Any

import torch
import torch._inductor

from stridefuzz.recipes.exporting import exported

STRIDEFUZZ_TARGET = {
    "built_on": ["export"],
    "inputs": "unshared",
    "promises": ["values"],
    "notes": ["accepts"],
    "settings": ["spelling", "inputs", "example", "sizes"],
    "traits": ["compiles", "warms up", "generates kernels", "meets tags"],
}


def prepare(f: Any, **settings: str) -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.pt2")
            torch._inductor.aoti_compile_and_package(exported(f, inputs, **settings), package_path=path)
            return torch._inductor.aoti_load_package(path)(*inputs)

    return run

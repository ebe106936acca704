"""ExecuTorch's portable kernels, after export and lowering."""

from typing import Any

from stridefuzz.recipes.edge import on_executorch

STRIDEFUZZ_TARGET = {
    "built_on": ["export"],
    "inputs": "formats",
    "promises": ["values"],
    "settings": ["example"],
    "needs": {"executorch": "pip install 'stridefuzz[executorch]'"},
    "traits": ["compiles", "warms up"],
}

STRIDEFUZZ_UNSUPPORTED = {Exception: "ExecuTorch has kernels for only some ops, dtypes and dim orders, and says so"}


def prepare(f: Any, **settings: str) -> Any:
    return lambda *inputs: on_executorch(f, inputs, None, **settings)

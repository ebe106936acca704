"""Each op's Python decomposition, on real tensors."""

from typing import Any

from torch._C import _dispatch_key_parse, _dispatch_tls_set_dispatch_key_excluded
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

STRIDEFUZZ_TARGET = {
    "observed": "calls",
    "ops": "tensors",
    "promises": ["values", "aliasing"],
    "notes": ["accepts", "strides", "error-class", "cosmetic"],
    "traits": [],
}


class NoDecomposition(NotImplementedError):
    pass


class Decomposing(TorchDispatchMode):
    used = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.used |= op in decomposition_table
        if op not in decomposition_table:
            return op(*args, **(kwargs or {}))
        for key in ("Conjugate", "Negative"):  # or the ops that it calls would ignore these bits
            _dispatch_tls_set_dispatch_key_excluded(_dispatch_key_parse(key), False)
        return decomposition_table[op](*args, **(kwargs or {}))


def call(op: Any, *args: Any, **kwargs: Any) -> Any:
    with Decomposing() as mode:  # type: ignore[no-untyped-call]
        result = op(*args, **kwargs)
    if not mode.used:
        raise NoDecomposition("the op has no decomposition")
    return result

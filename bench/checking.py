"""What `stridefuzz.check` finds in custom ops and wrong kernels, beside opcheck and gradcheck."""

import functools
import multiprocessing
import os
import runpy
import statistics
import sys
import timeit
from pathlib import Path
from typing import Any

OPS = Path(__file__).parent / "custom_ops/ops.py"
SEEDS = 20

CUSTOM_BUGS = {
    "assumes_contiguous": "eager",
    "ignores_offset": "eager",
    "wrong_fake_strides": "fake",
    "assumes_dense_last_dim": "eager",
    "writes_input": "eager",
    "writes_out_densely": "eager",
    "backward_assumes_contiguous": "autograd",
}


def try_tool(name: str, tool: str) -> None:
    import torch
    from wrong_kernels import KERNELS

    import stridefuzz as api

    kernel, x = KERNELS[name][:2]
    if tool == "check":
        api.check(kernel, (x,))
    elif tool == "gradcheck":
        wide = kernel.double() if isinstance(kernel, torch.nn.Module) else kernel
        torch.autograd.gradcheck(lambda x: wide(x.clone()), x.double().requires_grad_(), fast_mode=True)
    else:
        library = torch.library.Library("wrong", "DEF")
        library.define("kernel(Tensor x) -> Tensor")
        library.impl("kernel", lambda x: kernel(x.clone()), "CompositeImplicitAutograd")
        # Its other tests trace the op, which a kernel that takes pointers or keeps a state cannot bear.
        tests = ("test_schema", "test_autograd_registration")
        torch.library.opcheck(torch.ops.wrong.kernel.default, (x.clone().requires_grad_(),), test_utils=tests)


def is_caught(name: str, tool: str) -> bool:
    """In a fork, since some of the kernels crash."""

    def quietly() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try_tool(name, tool)

    process = multiprocessing.get_context("fork").Process(target=quietly)
    process.start()
    process.join()
    return process.exitcode != 0


def main(seed: int) -> bool:
    """Each bug in an op on 20 seeds; then time and wrong kernels, beside opcheck and gradcheck."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
    import torch
    from wrong_kernels import KERNELS

    import stridefuzz as api

    kept = runpy.run_path(str(OPS))  # noqa: F841 (the ops go when their library does)
    x = torch.randn(2, 3)
    good = True
    for name, target in CUSTOM_BUGS.items():
        found = 0
        for own in range(seed, seed + SEEDS):
            try:
                out = {"out": torch.empty(2, 3)} if "_out_" in name else {}
                api.check(getattr(torch.ops.pyops, name), (x,), out, targets=target, seed=own)
            except api.Divergence:
                found += 1
        good &= found == SEEDS
        print(f"{name:<30}found on {found} of {SEEDS} seeds", flush=True)
    sample = (torch.ops.pyops.right_backward.default, (x.double().requires_grad_(),))
    tools: dict[str, Any] = {
        "check": api.check,
        "opcheck": torch.library.opcheck,
        "gradcheck": torch.autograd.gradcheck,
    }
    seconds = {
        name: statistics.median(timeit.repeat(functools.partial(tool, *sample), number=1, repeat=9))
        for name, tool in tools.items()
    }
    print(", ".join(f"one {name} {each:.3f} s" for name, each in seconds.items()))
    print(f"{'':<30}" + "".join(f"{name:<12}" for name in tools))
    for name in KERNELS:
        caught = [is_caught(name, tool) for tool in tools]
        good &= caught[0]
        print(f"{name:<30}" + "".join(f"{'fails' if each else 'passes':<12}" for each in caught), flush=True)
    return good

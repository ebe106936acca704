"""What the plain twin finds: bugs planted in custom ops, beside opcheck, and real ones in ATen."""

import argparse
import functools
import multiprocessing
import os
import re
import runpy
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

from runs import BIN, Summary, stridefuzz

PARTS = ("custom", "check", "aten")
LIBRARIES = {"pyops": Path(__file__).parent / "custom_ops/ops.py", "cppops": BIN / "libcustom_ops.so"}
TARGETS = "eager,fake,autograd"
MOST_SECONDS = 10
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

# Of PyTorch 2.14.1: what a new finding's signature must hold.
ATEN_BUGS = {
    "eager": [
        "median values",
        "_embedding_bag_forward_only values",
        "native_layer_norm_backward values",
        "_fused_sgd values",
        "kron refuses",
        "gelu values",
        "avg_pool3d values",
        "tril (values|out-of-bounds)",
        "huber_loss values",
        "native_batch_norm aliasing",
    ],
    "fake": [r"\S*pow strides", r"\S*sort strides"],
}

OPCHECK = """
import runpy, sys, torch
library, namespace, name = sys.argv[1:]
kept = runpy.run_path(library) if library.endswith(".py") else torch.ops.load_library(library)
op = getattr(getattr(torch.ops, namespace), name).default
out = {"out": torch.empty(2, 3)} if "out" in str(op._schema).partition("(")[2] else {}
torch.library.opcheck(op, (torch.randn(2, 3, requires_grad="backward" in name),), out)
"""


def new_signatures(summary: Summary) -> list[str]:
    new = [finding for finding in summary["findings"] if finding["status"] == "new"]
    return [entry["signature"] for finding in new for entry in finding["signatures"]]


def opcheck_passes(namespace: str, name: str) -> bool:
    command = [sys.executable, "-c", OPCHECK, str(LIBRARIES[namespace]), namespace, name]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0 and "OpCheckError" not in done.stderr:
        raise SystemExit(f"opcheck could not run:\n{done.stderr}")
    return done.returncode == 0


def custom_ops(seed: int) -> bool:
    good = True
    for namespace, library in LIBRARIES.items():
        campaign = ("fuzz", "--load", library, "--seed", seed, "--seconds", MOST_SECONDS)
        for name, target in CUSTOM_BUGS.items():
            summary = stridefuzz(*campaign, "--target", target, "--ops", f"{namespace}::{name}", "--fail-fast")
            found = summary["exit"] == 1 and summary["seconds"] <= MOST_SECONDS
            good &= found
            outcome = f"found in {summary['seconds']:.1f} s" if found else "MISSED"
            theirs = "passes" if opcheck_passes(namespace, name) else "fails"
            print(f"{namespace:<8}{name:<30}{target:<10}{outcome:<16}opcheck {theirs}", flush=True)
        summary = stridefuzz(*campaign, "--target", TARGETS, "--ops", f"{namespace}::right_*")
        good &= summary["exit"] == 0
        print(f"{namespace:<8}the correct twins on {TARGETS}: exit {summary['exit']}", flush=True)
    return good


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


def checks(seed: int) -> bool:
    """Each bug in an op on 20 seeds; then time and wrong kernels, beside opcheck and gradcheck."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
    import torch
    from wrong_kernels import KERNELS

    import stridefuzz as api

    kept = runpy.run_path(str(LIBRARIES["pyops"]))  # noqa: F841 (the ops go when their library does)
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


def aten_ops(seed: int) -> bool:
    good = True
    for target, seconds in (("eager", 600), ("fake", 300)):
        options = ("--target", target, "--seconds", seconds, "--seed", seed)
        summary = stridefuzz("fuzz", *options, "--ops", "all", "--known", "none", "--jobs", 2)
        print(target, *re.findall(r"\d+ ops compared on a non-contiguous operand", summary["printed"]))
        for pattern in ATEN_BUGS[target]:
            found = any(re.match(pattern, signature) for signature in new_signatures(summary))
            good &= found
            print(f"  {'found' if found else 'MISSED':<8}{pattern}", flush=True)
    return good


def main(options: argparse.Namespace) -> bool:
    parts = {"custom": custom_ops, "check": checks, "aten": aten_ops}
    return all([parts[part](options.seed) for part in options.parts or PARTS])

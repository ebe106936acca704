"""Sets PyTorch up, and answers the requests of one connection. It runs programs and observes; it never judges."""

from __future__ import annotations

import collections
import contextlib
import faulthandler
import functools
import importlib
import importlib.util
import logging
import traceback
import warnings
from pathlib import Path

import torch

from stridefuzz.wire import Json, Wire
from stridefuzz.worker.batches import run_jobs
from stridefuzz.worker.causes import run_script
from stridefuzz.worker.device import device
from stridefuzz.worker.guard_pages import guard_pages
from stridefuzz.worker.headers import precompiling_headers
from stridefuzz.worker.instruction_sets import instruction_set
from stridefuzz.worker.libraries import LoadError, load_library, loaded
from stridefuzz.worker.lines import take_lines, watch_lines, why_unwatchable
from stridefuzz.worker.listing import has_op, kernels_for_the_cpu, of_the_load
from stridefuzz.worker.refusals import declarations, declare_unsupported
from stridefuzz.worker.sources import run_source
from stridefuzz.worker.stepping import Stepper
from stridefuzz.worker.tensors import fill_fresh_memory

missing_ops: list[str] = []


@functools.lru_cache(maxsize=None)
def recipe_from(text: str) -> Json:
    return run_source(text, {"torch": torch, "aten": torch.ops.aten})


def check_target(request: Json) -> None:
    """Says what is wrong with a target before any program is blamed for it."""
    for module, how in request["needs"].items():
        if not importlib.util.find_spec(module):
            raise ImportError(f"it needs {module}; install that with: {how}")
    if not request["file"]:
        return
    try:
        defined = recipe_from(request["recipe"])
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if "<generated" in frame.filename]
        raise LoadError(f"{request['file']}:{lines[-1]}: {type(error).__name__}: {error}") from error
    if not {"prepare", "call", "place", "adopt", "over_turns"} & defined.keys():
        raise LoadError(f"{request['file']}: expected a function prepare(f), which gives the function to call")


def warm_up(recipe: Json) -> None:
    """The first compile costs seconds. It also shows a broken compiler before any program is blamed for it."""
    recipe["prepare"](lambda x: [x[1:].add_(1), x.flip(0) * 2])(torch.ones(40))
    if "hashes" in recipe:
        recipe["hashes"](torch.ones(40))
        # The hash compiles a kernel apart for these lengths. If it fails on them, a program will show that.
        for length in (0, 1):
            with contextlib.suppress(Exception):
                recipe["hashes"](torch.ones(length))


def import_tracers() -> None:
    for module in ("torch._dynamo", "torch.fx.experimental.symbolic_shapes", "torch._refs", "torch._prims_common"):
        importlib.import_module(module)


def start(request: Json) -> Json:
    """In the hub, before any fork."""
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    faulthandler.disable()
    torch.set_num_threads(1)
    torch._C._set_check_sparse_tensor_invariants(True)  # a result is made dense, which trusts its indices
    guard_pages.path = request["guard_pages"]
    if request["libraries"]:
        before = kernels_for_the_cpu()
        for path in request["libraries"]:
            load_library(path)
        of_the_load.update(name for name, _ in kernels_for_the_cpu() - before)
    # Whatever is imported or compiled now need not be in every fork. The first call of a custom_op imports Dynamo too.
    if request["traces"] or loaded:
        import_tracers()
    check_target(request)
    isa = instruction_set(Path(request["probes"])) if request["probes"] else ""
    if request["warm_up"]:
        with precompiling_headers():
            warm_up(recipe_from(request["recipe"]))
    elif request["needs"] and request["imports_early"]:
        recipe_from(request["recipe"])
    missing_ops[:] = [name for name in request["ops"] if not has_op(name)]
    return {
        "torch": str(torch.__version__),
        "folder": str(Path(torch.__file__).parent),
        "isa": isa,
        "why_unwatchable": why_unwatchable(),
        "declared": [key for key in declarations if isinstance(key, str)],
    }


def answer(request: Json, recipe: Json, wire: Wire, steppers: dict[int, Stepper]) -> Json:
    if "jobs" in request:
        return run_jobs(recipe, request, wire)
    if "has" in request:
        return {"has": has_op(request["has"])}
    stepper = steppers[request["session"]]
    return stepper.follow(request["plans"]) if "plans" in request else stepper.answer(request)


def serve(wire: Wire) -> None:
    try:
        opening = wire.receive()
        if "script" in opening:
            return wire.send(run_script(opening))
        device.name = opening["device"]
        with torch.device(device.name) if device.name else contextlib.nullcontext():
            recipe = recipe_from(opening["recipe"])
        declare_unsupported(recipe.get("STRIDEFUZZ_UNSUPPORTED", {}), "the target's file")
        if opening["fill"]:
            fill_fresh_memory(opening["fill"])
            # It puts a margin before each block, so a read of a freed one no longer gets malloc's own pointers.
            torch._C._set_default_mobile_cpu_allocator()
        steppers: dict[int, Stepper] = collections.defaultdict(lambda: Stepper(recipe, wire, opening["fill"]))
        wire.send({"missing": missing_ops})
        if opening["watches"]:
            watch_lines()
        while True:
            reply = answer(wire.receive(), recipe, wire, steppers)
            if lines := take_lines():
                reply["lines"] = lines
            wire.send(reply)
    except EOFError:
        pass
    except ImportError as error:
        wire.send({"broken": str(error)})
    except Exception:
        wire.send({"broken": traceback.format_exc(limit=-3).strip()})

"""Runs a bug report several times, each in a child process and within limits, and tells the harness what it saw.

One run records its calls as cases. Another runs it as it is written, and is compared with one in plain eager calls.
"""

from __future__ import annotations

import ast
import contextlib
import ctypes
import functools
import importlib
import json
import os
import resource
import signal
import socket
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Callable

import torch

from stridefuzz.importing.assembling import programs_of
from stridefuzz.importing.differences import compare_runs
from stridefuzz.importing.distributing import OneProcess
from stridefuzz.importing.recording import DispatchMode, FunctionMode, Recorder
from stridefuzz.importing.script import Script, on_the_cpu
from stridefuzz.importing.stand_ins import StandIns
from stridefuzz.importing.symptoms import doubts, subjects_in, symptoms
from stridefuzz.importing.transforms import Transforms
from stridefuzz.importing.watching import Run, watch
from stridefuzz.wire import Json, Wire
from stridefuzz.worker.instruction_sets import instruction_set
from stridefuzz.worker.libraries import LoadError, load_library
from stridefuzz.worker.tensors import LIBC, fill_fresh_memory

MOST_BYTES = 8 << 30
MOST_EVENTS = 20000
THREADS = 4
COMPILER_PATIENCE = 20  # times that of an eager run
VARIED_PATIENCE = 4  # likewise, for all the runs that envelopes need
LOOKS_AT_STRIDES = r"\.(stride|is_contiguous|storage_offset|dim_order)\b|check_stride"

REAL, PLAIN, TWIN = Run("real"), Run("plain"), Run("twin")

Emit = Callable[[Json], None]


def record(script: Script, request: Json, emit: Emit) -> None:
    fill_fresh_memory(0xC0)
    recorder = Recorder(request, emit)
    stand_ins = StandIns(recorder)
    transforms = Transforms(recorder.around, emit, for_real=False, paused=recorder.paused)
    transforms.on_example = recorder.on_example
    transforms.install(script)
    stand_ins.install(script.source)
    if script.mentions(r"\btorch\.distributed\b"):
        with contextlib.suppress(ImportError):  # an early release has no DTensor
            OneProcess(recorder).install()
    script.start()

    def compile_graph() -> None:
        if not recorder.has_seen_calls:
            emit({"compiles_graph": True})
            transforms.compile_graph(script)

    with FunctionMode(recorder, stand_ins.on_cpu), DispatchMode(recorder):
        for node in script.run(emit, compile_graph):
            if not recorder.has_passed_definitions or isinstance(node, (ast.FunctionDef, ast.Import, ast.ImportFrom)):
                first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", []))])
                emit({"defines": [first, node.end_lineno]})


def run_in_child(body: Callable[[Emit], None], log: int) -> None:
    """Each event is on disk before the call that may end the process."""
    count = 0

    def emit(event: Json) -> None:
        nonlocal count
        os.write(log, json.dumps(event).encode() + b"\n")
        count += 1
        if count == MOST_EVENTS:
            emit({"left_out": "the report makes too many calls; the first ones are judged"})
            os._exit(0)

    set_death_signal = 1
    LIBC.prctl(set_death_signal, ctypes.c_ulong(signal.SIGKILL))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    try:
        body(emit)
    except Exception:
        emit({"left_out": f"it could not be followed: {traceback.format_exc(limit=-2)}"})
    emit({"ended": True})


def ending_of(child: int, seconds: float) -> Json:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended and os.WIFSIGNALED(status) and os.WTERMSIG(status) != signal.SIGKILL:
            return {"crash": signal.Signals(os.WTERMSIG(status)).name}
        if ended:
            return {"left_out": "the report was killed, or ended its own process"}
        time.sleep(0.01)
    os.kill(child, signal.SIGKILL)
    return {"left_out": f"the report was stopped after {seconds:g} seconds"}


def events_of(name: str, body: Callable[[Emit], None], seconds: float) -> list[Json]:
    os.mkdir(name)
    with open(f"{name}.events", "w+") as log:
        child = os.fork()
        if child == 0:
            with contextlib.suppress(BaseException):
                os.chdir(name)
                run_in_child(body, log.fileno())
            os._exit(0)
        ending = ending_of(child, seconds)
        log.seek(0)
        events = [json.loads(line) for line in log if line.endswith("\n")]
    return events if {"ended": True} in events and "crash" not in ending else [*events, ending]


def run_as_written(script: Script, recorded: list[Json], request: Json, wire: Wire) -> list[Json]:
    uses = {event["uses"] for event in recorded if "uses" in event}
    compilers = uses - {"derivative"}
    if any("lacks_device" in event for event in recorded):
        script = Script(on_the_cpu(script.source))

    def body(which: Run, emit: Emit) -> None:
        if which == REAL and (
            script.mentions("hash_storage") or any(use.startswith(("inductor", "aoti")) for use in uses)
        ):
            instruction_set(Path(request["probes"]))
        torch.set_num_threads(THREADS)
        watch(script, which, emit, compiles_graph={"compiles_graph": True} in recorded)

    runs: dict[Run, list[Json]] = {}
    seconds_varied = 0.0

    def run(which: Run) -> list[Json]:
        is_slow = which == REAL and (compilers or script.mentions("_inductor|hash_storage|load_inline|aot_"))
        if which not in runs:
            seconds = request["seconds"] * (COMPILER_PATIENCE if is_slow else 1)
            runs[which] = events_of(which.name, functools.partial(body, which), seconds)
        return runs[which]

    def points(which: Run) -> list[str]:
        return [event["checkpoint"] for event in run(which) if "checkpoint" in event]

    def varied(manner: str, nudge: int, seed: int) -> list[str] | None:
        nonlocal seconds_varied
        which = Run(manner, nudge, seed)
        if which not in runs and seconds_varied > VARIED_PATIENCE * request["seconds"]:
            return None
        start = time.monotonic()
        found = points(which)
        seconds_varied += time.monotonic() - start
        return found

    events = [event for event in run(REAL) if "raised" not in event]
    asks_strides = script.mentions(LOOKS_AT_STRIDES)
    if compilers and not any("crash" in event for event in events):
        events += compare_runs(
            points(REAL), points(PLAIN), functools.partial(varied, "plain"), wire, asks_strides, False
        )
    if "derivative" in uses and not any("crash" in event or "shown" in event for event in events):
        eager = points(PLAIN if compilers else REAL)
        events += compare_runs(eager, points(TWIN), functools.partial(varied, "twin"), wire, False, True)
    is_all_by_rule = not (subjects_in(recorded) or script.left_out or uses)
    return [*events, *symptoms(run(REAL), recorded, request["rest"], is_all_by_rule)]


def definitions_of(script: Script, recorded: list[Json]) -> str:
    """The part of the report that defines its own ops, if it calls any."""
    if not any("::" in event.get("unruled", "") for event in recorded):
        return ""
    spans = [event["defines"] for event in recorded if "defines" in event]
    lines = script.source.split("\n")
    kept = [line for number, line in enumerate(lines, 1) if any(first <= number <= last for first, last in spans)]
    imports = [] if "__future__" in script.source else ["import torch"]
    return "\n".join([*imports, *kept, ""])


def answer(request: Json, wire: Wire) -> Json:
    os.chdir(request["scratch"])
    try:
        for path in request["libraries"]:
            load_library(path)
    except LoadError as error:
        return {"broken": str(error)}
    script = Script(request["source"])
    if script.mentions(r"compile|_dynamo|export|custom_op"):
        importlib.import_module("torch._dynamo")  # once, and not in every run
    recorded = events_of("recorded", functools.partial(record, script, request), request["seconds"])
    programs, left_out = programs_of(recorded)
    events = [*request["events"], *recorded]
    if request["runs_as_written"]:
        # Only the crash of the report as it is written counts.
        events = [{"left_out": "the report crashes while it is recorded"} if "crash" in e else e for e in events]
        events = [*run_as_written(script, recorded, request, wire), *events]
    else:
        events += symptoms(recorded, recorded, "", is_all_by_rule=True)
    # The harness opens no path that the report's process names, since it has rights that the report has not.
    attached = functools.lru_cache(maxsize=None)(lambda path: wire.attach(Path(path).read_bytes()))
    for program in programs:
        program["values"] = {name: attached(path) for name, path in program["values"].items()}
    left_out += [*script.left_out, *(event["left_out"] for event in events if "left_out" in event)]
    crashes = [
        {"shown": f"the process ends with {name}", "kind": "crash", "subject": f"the report crashes with {name}"}
        for name in (event["crash"] for event in events if "crash" in event)
    ]
    unchecked = [
        f"{e['unruled']} (line {e['line']}): {e['unchecked']}" for e in events if "unchecked" in e and not e["program"]
    ]
    symptom = next(iter([*crashes, *(event for event in events if "shown" in event)]), None)
    # A report often runs a sound compiler beside the faulty one. A variant of its case may meet another bug there.
    if symptom and symptom.get("target"):
        programs = [each for each in programs if not each["is_compiled"] or each["target"] == symptom["target"]]
    # What such a report exports, it then lowers and runs.
    if script.mentions(r"\bexecutorch\.exir\b"):
        runtime = "xnnpack" if script.mentions("XnnpackPartitioner") else "executorch"
        programs = [{**each, "target": runtime} if each["target"] == "export" else each for each in programs]
    return {
        "programs": programs,
        "definitions": definitions_of(script, recorded),
        "symptom": symptom,
        "unreadable": next((event for event in events if "unreadable" in event), None),
        "notices": list(dict.fromkeys(event["notice"] for event in events if "notice" in event)),
        "differences": list(dict.fromkeys(event["difference"] for event in events if "difference" in event)),
        "left_out": list(dict.fromkeys([*left_out, *doubts(script, recorded)])),
        "unchecked": list(dict.fromkeys(unchecked)),
        "has_derivative": {"uses": "derivative"} in recorded,
        "asks_strides": script.mentions(LOOKS_AT_STRIDES),
        "torch": str(torch.__version__),
        "folder": str(Path(torch.__file__).parent),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wire = Wire(socket.socket(fileno=int(sys.argv[1])))
    wire.send(answer(wire.receive(), wire))

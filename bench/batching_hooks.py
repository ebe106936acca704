"""Loaded into the Python worker by the batching benchmark: records a campaign's batches, or times them again."""

import gc
import json
import os
import pickle
import re
import socket
import time
from collections.abc import Callable
from pathlib import Path

from stridefuzz.wire import Json, Wire
from stridefuzz.worker import server
from stridefuzz.worker.batches import run_jobs

STEP = os.environ["BATCHING_STEP"]
FOLDER = Path(os.environ["BATCHING_FOLDER"])
CALL = re.compile(r"^    (?!return |\w+ = \w+$)", re.MULTILINE)  # a line of a body that does more than name a tensor
MOST_VARIANTS = 12  # that minimizing tries at once


def recording(recipe: Json, request: Json, wire: Wire) -> Json:
    if len(request["jobs"]) > MOST_VARIANTS:
        (FOLDER / f"{time.monotonic_ns():020}.batch").write_bytes(pickle.dumps((request["jobs"], bytes(wire.received))))
    return run_jobs(recipe, request, wire)


def outcome_of(snapshot: Json) -> object:
    tensors = snapshot.get("tensors", ())
    return ["refusal" in snapshot, *([tensor[key] for key in ("sizes", "strides", "offset")] for tensor in tensors)]


def time_batches(recipe: Json) -> None:
    wire = Wire(socket.socketpair()[0])
    vars(wire)["interject"] = lambda _message: None
    calls = 0
    outcomes = []
    before = sum(os.times()[:4])  # the C++ compiler's time too
    for path in sorted(FOLDER.glob("*.batch")):
        jobs, received = pickle.loads(path.read_bytes())
        wire.received = memoryview(received)
        calls += sum(len(CALL.findall(job["source"])) for job in jobs)
        for together in [jobs] if STEP == "batched" else ([{**job, "alone": True}] for job in jobs):
            outcomes += [outcome_of(turns[-1]) for turns in run_jobs(recipe, {"jobs": together}, wire)["jobs"]]
    figures = {"calls": calls, "cpu_seconds": sum(os.times()[:4]) - before, "outcomes": outcomes}
    (FOLDER / STEP).write_text(json.dumps(figures))


def warm_up_and_time(recipe: Json, warm_up: Callable[[Json], None] = server.warm_up) -> None:
    warm_up(recipe)
    gc.freeze()  # as the hub does
    time_batches(recipe)


if STEP == "record":
    vars(server)["run_jobs"] = recording
else:
    server.warm_up = warm_up_and_time

"""Loaded into the Python worker by a benchmark: records a campaign's programs, or times one compile for each."""

import gc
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

FOLDER = Path(os.environ["UNBATCHED_FOLDER"])
CALL = re.compile(r"^    (?!return |\w+ = \w+$)", re.MULTILINE)  # a line of a body that does more than name a tensor
MOST_VARIANTS = 12  # that minimizing tries at once


def recording(recipe: Json, request: Json, wire: Wire) -> Json:
    if len(request["jobs"]) > MOST_VARIANTS:
        (FOLDER / f"{time.monotonic_ns():020}.batch").write_bytes(pickle.dumps((request["jobs"], bytes(wire.received))))
    return run_jobs(recipe, request, wire)


def time_programs(recipe: Json) -> None:
    wire = Wire(socket.socketpair()[0])
    vars(wire)["interject"] = lambda _message: None
    calls = 0
    before = sum(os.times()[:4])  # the C++ compiler's time too
    for path in sorted(FOLDER.glob("*.batch")):
        jobs, received = pickle.loads(path.read_bytes())
        wire.received = memoryview(received)
        calls += sum(len(CALL.findall(job["source"])) for job in jobs)
        for job in jobs:
            run_jobs(recipe, {"jobs": [{**job, "alone": True}]}, wire)
    (FOLDER / "rate").write_text(str(calls / (sum(os.times()[:4]) - before)))


def warm_up_and_time(recipe: Json, warm_up: Callable[[Json], None] = server.warm_up) -> None:
    warm_up(recipe)
    gc.freeze()  # as the hub does
    time_programs(recipe)


if any(FOLDER.glob("*.batch")):
    server.warm_up = warm_up_and_time
else:
    vars(server)["run_jobs"] = recording

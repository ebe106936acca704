"""A baseline of the speed benchmark: Python making a campaign's calls in the target's mode, with nothing observed.

Loaded into the worker, it records the calls. Run, it makes them again, and prints their number and CPU seconds.
"""

import os
import pickle
import socket
import time
from pathlib import Path

from stridefuzz.wire import Json, Wire
from stridefuzz.worker import server
from stridefuzz.worker.stepping import Stepper

FOLDER = Path(os.environ["UNCHECKED_FOLDER"])
recipe_from, answer = server.recipe_from, Stepper.answer


def append(item: object) -> None:
    with (FOLDER / str(os.getpid())).open("ab") as file:
        pickle.dump(item, file)


def recording_recipe(text: str) -> Json:
    append(text)
    return recipe_from(text)


def recording_answer(stepper: Stepper, request: Json) -> Json:
    reply = answer(stepper, request)
    if "at" in reply or "first" in request:
        append((request, bytes(stepper.wire.received)))
    return reply


def main() -> None:
    """The longest record is that of the campaign's own programs. It runs twice, and the second time counts."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # as in the worker, since libtorch prints warnings
    empty = dict.fromkeys(("guard_pages", "libraries", "file", "probes", "warm_up", "ops"), "")
    server.start({**empty, "traces": True, "needs": {}})
    path = max(FOLDER.iterdir(), key=lambda each: each.stat().st_size)
    with path.open("rb") as file:
        stepper = Stepper(recipe_from(pickle.load(file)), Wire(socket.socketpair()[0]), 0)
        requests = []
        while file.peek(1):
            requests.append(pickle.load(file))
    for _ in range(2):
        calls, start = 0, time.process_time()
        for request, received in requests:
            stepper.wire.received = memoryview(received)
            for declaration in request.get("first", ()):
                stepper.run(declaration)
            reply = stepper.run(request) if "at" in request else {}
            calls += "code" in request and "NoDecomposition" not in str(reply.get("refusal"))
    print(calls, time.process_time() - start)


if __name__ == "__main__":
    main()
else:
    vars(server).update(recipe_from=recording_recipe)
    Stepper.answer = recording_answer  # type: ignore[assignment]

"""Takes what `check` is given to fresh processes, where an accelerator forbids a fork."""

from __future__ import annotations

import importlib
import inspect
import io
import multiprocessing.connection
import os
import pickle
import subprocess
import sys
import types
from pathlib import Path
from typing import Any, Callable

import cloudpickle
import torch

from stridefuzz.api.learning import Study, call_once
from stridefuzz.api.outcomes import CannotJudge
from stridefuzz.api.subjects import Subject
from stridefuzz.api.trials import Trials, report_study, with_trials
from stridefuzz.worker.hub import ending_in

# As in harness/worker/testbed.cpp.
SECONDS_TO_COMPILE = 120
ADVICE = "Define the kernel, and any op that it calls, in a module that can be imported"

LOADER = """import sys

sys.path += {path!r}
from stridefuzz.api.afresh import unpickled

subject = unpickled({file!r})
subject.register()
"""


def op_named(name: str) -> Any:
    found: Any = torch.ops
    for part in name.split("."):
        found = getattr(found, part)
    return found


class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        value = value._opoverload if type(value).__name__ == "CustomOpDef" else value
        if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return op_named, (str(value),)
        return super().reducer_override(value)


def callers_modules() -> list[str]:
    """Importing them defines the caller's ops and devices. A script cannot be imported, but what it imports can."""
    names = [name for name in sys.modules if name.rpartition(".")[2] == "conftest"]
    for frame in reversed(inspect.stack(0)):
        held = frame.frame.f_globals
        if held.get("__name__") != "__main__":
            names.append(held.get("__name__", ""))
            continue
        names += [
            v.__name__ if isinstance(v, types.ModuleType) else getattr(v, "__module__", "") for v in held.values()
        ]
    return [name for name in dict.fromkeys(names) if name in sys.modules and not name.endswith("__main__")]


def save(subject: Subject, file: Path) -> None:
    pickled = io.BytesIO()
    try:
        Pickler(pickled).dump(subject)
    except Exception as error:
        raise CannotJudge(f"{subject.title} cannot be taken to another process: {error}. {ADVICE}") from error
    file.write_bytes(pickle.dumps((sorted(torch.ops.loaded_libraries), callers_modules(), pickled.getvalue())))


def unpickled(file: str) -> Subject:
    libraries, modules, pickled = pickle.loads(Path(file).read_bytes())
    try:
        for module in modules:
            importlib.import_module(module)
        for library in set(libraries) - torch.ops.loaded_libraries:
            torch.ops.load_library(library)
        subject: Subject = pickle.loads(pickled)
    except Exception as error:
        raise CannotJudge(f"a fresh process does not find the kernel: {error}. {ADVICE}") from error
    return subject


def study(descriptor: str) -> None:
    pipe = multiprocessing.connection.Connection(int(descriptor))
    sys.path[:], file, fatal, targets, only_layouts, seconds = pipe.recv()

    def learn(trials: Trials) -> Any:
        subject = unpickled(file)
        call_once(subject)
        return Study(subject, trials).learn(targets, only_layouts)

    report_study(learn, pipe, fatal, seconds)


def prepare_afresh(subject: Subject, folder: Path, targets: list[str], only_layouts: bool, timeout: float) -> Path:
    """Gives the subject its contract. The file that it returns is for --load."""
    file = folder / "subject.pickle"
    path = [os.path.abspath(each) for each in sys.path]
    save(subject, file)

    def start(ours: Any, theirs: Any, fatal: dict[int, str]) -> Callable[[], str]:
        source = f"import sys; sys.path[:] = {path!r}; from stridefuzz.api import afresh; afresh.study(sys.argv[1])"
        process = subprocess.Popen(
            [sys.executable, "-c", source, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        ours.send((path, str(file), fatal, targets, only_layouts, timeout + SECONDS_TO_COMPILE))
        return lambda: ending_in(process.wait())

    subject.contract = with_trials(start, subject.title)
    save(subject, file)
    (folder / "subject.py").write_text(LOADER.format(path=path, file=str(file)), encoding="utf-8")
    return folder / "subject.py"

"""Forks the worker's hub from the caller: it has the caller's ops and closures, and can harm none of its state."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
import warnings
from pathlib import Path
from typing import Any, Callable, Iterator

import torch

from stridefuzz.api.commands import environment, program
from stridefuzz.api.outcomes import CannotJudge
from stridefuzz.wire import Json, Wire
from stridefuzz.worker.hub import in_child, run_hub
from stridefuzz.worker.server import import_tracers


def fork(body: Callable[[], object]) -> int:
    """From a new thread, which has none of the caller's modes, and no OpenMP team for a fork to wait for."""

    def quietly() -> None:
        faulthandler.disable()
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (it lasts as long as the process)
        torch.set_num_threads(1)
        body()

    pids = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        thread = threading.Thread(target=lambda: pids.append(in_child(quietly)))
        thread.start()
        thread.join()
    return pids[0]


def ending_of(pid: int) -> str:
    status = os.waitpid(pid, 0)[1]
    return signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else f"status {os.WEXITSTATUS(status)}"


class Command:
    """A run of the harness."""

    def __init__(self, hub: socket.socket, out: Path, words: list[Any]) -> None:
        self.out = out
        out.mkdir()
        with (out / "printed").open("w") as printed:
            self.process = subprocess.Popen(
                [program("stridefuzz"), *map(str, [*words, "--out", out, "--hub", hub.fileno()])],
                pass_fds=[hub.fileno()],
                cwd=out,
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
            )

    def printed(self) -> str:
        self.process.wait()
        return (self.out / "printed").read_text(errors="replace").strip()

    def summary(self) -> Json:
        if self.process.wait() not in (0, 1, 3) or not (self.out / "summary.json").exists():
            raise CannotJudge(self.printed())
        summary: Json = json.loads((self.out / "summary.json").read_bytes())
        return summary


class Hub:
    def __init__(self, control: socket.socket, folder: Path) -> None:
        self.control = control
        self.folder = folder
        self.commands: list[Command] = []
        self.prepared: Any = None

    def start(self, *words: Any) -> Command:
        self.commands.append(Command(self.control, self.folder / f"run-{len(self.commands)}", list(words)))
        return self.commands[-1]

    def stop_commands(self) -> None:
        for command in self.commands:
            command.process.kill()
            command.process.wait()


@contextlib.contextmanager
def forked_hub(folder: Path, prepare: Callable[[], object], what: str) -> Iterator[Hub]:
    """`prepare` runs first in the fork, and its result comes back. If it raises or dies, that is told of `what`."""

    def serve() -> None:
        ours.close()
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "inductor")
        # A fork has none of the threads or processes with which Inductor compiles.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        if "torch._inductor.config" in sys.modules:
            sys.modules["torch._inductor.config"].compile_threads = 1  # type: ignore[attr-defined]
        wire = Wire(theirs)
        try:
            wire.send({"prepared": wire.attach(pickle.dumps(prepare()))})
        except CannotJudge as error:
            return wire.send({"raised": str(error)})
        except BaseException:
            return wire.send({"raised": f"{what} fails:\n{traceback.format_exc(limit=-3)}"})
        run_hub(theirs)

    import_tracers()  # here, so that only the first check pays for it
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            pid = fork(serve)
        hub = Hub(ours, folder)
        try:
            wire = Wire(ours)
            reply = wire.receive()
            if "raised" in reply:
                raise CannotJudge(reply["raised"])
            hub.prepared = pickle.loads(wire.bytes_at(reply["prepared"]))
            yield hub
        except EOFError:
            ending, pid = ending_of(pid), 0
            raise CannotJudge(f"{what} ends the process with {ending}") from None
        finally:
            hub.stop_commands()
            if pid:
                os.kill(pid, signal.SIGKILL)
                ending_of(pid)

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
from typing import Any, Callable, Iterator, Sequence

import torch

from stridefuzz.api.commands import environment, program
from stridefuzz.api.outcomes import CannotJudge
from stridefuzz.wire import Json, Wire
from stridefuzz.worker.hub import ending_in, has_initialised_a_device, in_child, run_hub
from stridefuzz.worker.server import import_tracers


def fork(body: Callable[[], object]) -> int:
    """From a new thread, which has none of the caller's modes, and no OpenMP team for a fork to wait for."""

    def quietly() -> None:
        faulthandler.disable()
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (it lasts as long as the process)
        for descriptor in (1, 2):
            os.dup2(sys.stdout.fileno(), descriptor)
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
    return ending_in(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def can_fork(needs_backward: bool) -> bool:
    """Where there is an accelerator, PyTorch refuses a backward pass in a fork of a process that has run one."""

    def try_backward() -> None:
        with contextlib.suppress(RuntimeError):
            torch.ones(1, requires_grad=True).sum().backward()
            os._exit(0)
        os._exit(1)

    if has_initialised_a_device():
        return False
    # The trial is worth its time only if autograd has started its thread for a device. Old releases give it no name.
    names = (path.read_text() for path in Path("/proc/self/task").glob("*/comm") if path.exists())
    has_threads = torch.__version__ < "2.5" or any(name.startswith("pt_autograd") for name in names)
    return not (needs_backward and has_threads) or ending_of(fork(try_backward)) == "status 0"


class Command:
    """A run of the harness."""

    def __init__(self, descriptors: list[int], out: Path, words: list[Any]) -> None:
        self.out = out
        out.mkdir()
        with (out / "printed").open("w") as printed:
            self.process = subprocess.Popen(
                [program("stridefuzz"), *map(str, [*words, "--out", out])],
                pass_fds=descriptors,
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
    """Starts the commands of one check. Without a control socket, each starts a worker with these options."""

    def __init__(self, folder: Path, control: socket.socket | None = None, options: Sequence[Any] = ()) -> None:
        self.descriptors = [control.fileno()] if control else []
        self.options = ["--hub", control.fileno()] if control else options
        self.folder = folder
        self.commands: list[Command] = []
        self.prepared: Any = None

    def start(self, *words: Any) -> Command:
        self.commands.append(
            Command(self.descriptors, self.folder / f"run-{len(self.commands)}", [*words, *self.options])
        )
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
        hub = Hub(folder, ours)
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
                # Its servers then end too.
                os.kill(pid, signal.SIGKILL)
                ending_of(pid)

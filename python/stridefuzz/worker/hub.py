"""The worker's first process. It imports torch once, and starts a fresh server for each socket that it is handed.

A server is a fork of it. But a device cannot be used in a fork of the process that has initialised it, so then each
server is started with exec, and sets PyTorch up by itself.
"""

from __future__ import annotations

import array
import contextlib
import functools
import gc
import json
import os
import select
import signal
import socket
import sys
from typing import Callable, NoReturn

from stridefuzz.wire import Json, Wire

# As in harness/worker/wire.h.
HUB, SERVER_OF_LARGE_PROGRAMS = 1, 2
SERVE_AFRESH = (
    "import sys; sys.path[0] = sys.argv[1]; from stridefuzz.worker import hub; hub.serve_afresh(*sys.argv[2:])"
)

# What the hub was asked to get ready for.
readiness: Json = {}


def in_child(body: Callable[[], object]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            body()
        except SystemExit as ending:
            os._exit(ending.code if isinstance(ending.code, int) else int(ending.code is not None))
        finally:
            os._exit(0)
    return pid


def ending_in(code: int) -> str:
    """From an exit code, which is negative for a signal."""
    return signal.Signals(-code).name if code < 0 else f"status {code}"


def collect_children(flags: int) -> None:
    """Only the CPU time of a process that is waited for is added to its parent's, and so to the run's."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, flags)[0]:
            pass


def resident_bytes(pid: int) -> int:
    with open(f"/proc/{pid}/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def has_initialised_a_device() -> bool:
    import torch

    names = ("cuda", "xpu", "mtia", torch._C._get_privateuse1_backend_name())
    return any(getattr(getattr(torch, name, None), "is_initialized", bool)() for name in names)


def serve_afresh(descriptor: str, request: str) -> None:
    from stridefuzz.worker import server

    server.start(json.loads(request))
    server.serve(Wire(socket.socket(fileno=int(descriptor))))


def keep(peer: socket.socket, control: socket.socket, room: int, can_fork: bool) -> None:
    """Tells the peer how its server died, and kills the server, with any compiler, when it is no longer wanted."""
    from stridefuzz.worker.server import serve

    control.close()
    hub = os.getppid()
    os.setpgid(0, 0)  # so that it outlives a killed hub for long enough to clean up
    alive, held = os.pipe()

    def serve_in_a_group() -> None:
        os.setpgid(0, 0)
        if can_fork:
            return serve(Wire(peer))
        for descriptor in (peer.fileno(), held):
            os.set_inheritable(descriptor, True)
        words = ["-c", SERVE_AFRESH, sys.path[0], str(peer.fileno()), json.dumps(readiness)]
        os.execv(sys.executable, [sys.executable, *words])

    server = in_child(serve_in_a_group)
    os.close(held)
    watched = select.poll()
    watched.register(peer, select.POLLRDHUP)
    watched.register(alive, select.POLLHUP)
    most_bytes = resident_bytes(hub) + readiness["most_growth"] + room
    has_grown = False
    with contextlib.suppress(OSError):
        while os.getppid() == hub:
            events = dict(watched.poll(100))
            if peer.fileno() in events:
                break
            if resident_bytes(server) > most_bytes:
                has_grown = True
                os.kill(server, signal.SIGKILL)
            ended, status = os.waitpid(server, 0 if events else os.WNOHANG)
            if ended:
                died = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
                Wire(peer).send({"died": died, "status": os.WEXITSTATUS(status), "has_grown": has_grown})
                break
    with contextlib.suppress(OSError):
        os.setpgid(server, server)  # it may not have got so far
    with contextlib.suppress(OSError):
        os.killpg(server, signal.SIGKILL)
    collect_children(0)


def next_peer(control: socket.socket) -> tuple[socket.socket, int]:
    """Also says whom it wants."""
    descriptors = array.array("i")
    data, ancillary, _, _ = control.recvmsg(1, socket.CMSG_LEN(descriptors.itemsize))
    if not data:
        collect_children(0)
        os._exit(0)
    descriptors.frombytes(ancillary[0][2])
    return socket.socket(fileno=descriptors[0]), data[0]


def get_ready(wire: Wire) -> None:
    request = wire.receive()
    readiness.update(request)
    try:
        from stridefuzz.worker import server

        reply = server.start(request)
        # The Python API's hub has its caller's op, which a fresh process would lack.
        if has_initialised_a_device() and __name__ != "__main__":
            raise RuntimeError("a device has been initialised, which no fork of this process could use")
        wire.send(reply)
    except Exception as error:
        wire.send({"broken": f"{type(error).__name__}: {error}"})
        os._exit(1)
    # Nobody reads what compilers print, and a long campaign would pile it up.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    gc.freeze()  # a collection in a fork would otherwise copy every page


def run_hub(control: socket.socket) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    while True:
        peer, wanted = next_peer(control)
        collect_children(os.WNOHANG)
        with peer:
            if wanted == HUB:
                get_ready(Wire(peer))
            else:
                room = readiness["room_of_large_programs"] if wanted == SERVER_OF_LARGE_PROGRAMS else 0
                in_child(functools.partial(keep, peer, control, room, not has_initialised_a_device()))


if __name__ == "__main__":
    run_hub(socket.socket(fileno=int(sys.argv[1])))

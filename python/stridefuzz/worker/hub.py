"""The worker's first process. It imports torch once, and starts and watches a server for each socket that it gets.

A server is a fork of it, since each hit is confirmed in a fresh process and importing torch takes seconds. But a device
cannot be used in a fork of the process that has initialised it, so then each server is started with exec.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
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
PR_SET_PDEATHSIG = 1
# Tracing makes objects by the million, and few of them are garbage.
OBJECTS_BETWEEN_COLLECTIONS = 50_000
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


def collect(pid: int, flags: int) -> bool:
    """Only the CPU time of a process that is waited for is added to its parent's, and so to the run's."""
    with contextlib.suppress(ChildProcessError):
        return bool(os.waitpid(pid, flags)[0])
    return True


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


def signal_at_parents_death(number: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, number)


class Server:
    """It has a process group of its own, so that any compiler goes with it."""

    def __init__(self, peer: socket.socket, room: int, let_go: Callable[[], None]) -> None:
        """`let_go` closes what the hub holds."""
        from stridefuzz.worker.server import serve

        def serve_in_a_group() -> None:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal_at_parents_death(signal.SIGKILL)
            let_go()
            if not has_initialised_a_device():
                return serve(Wire(peer))
            for descriptor in (peer.fileno(), held):
                os.set_inheritable(descriptor, True)
            words = ["-c", SERVE_AFRESH, sys.path[0], str(peer.fileno()), json.dumps(readiness)]
            os.execv(sys.executable, [sys.executable, *words])

        self.peer = peer
        self.most_bytes = resident_bytes(os.getpid()) + readiness["most_growth"] + room
        self.has_grown = False
        self.alive, held = os.pipe()
        self.pid = in_child(serve_in_a_group)
        os.close(held)
        with contextlib.suppress(OSError):
            os.setpgid(self.pid, self.pid)  # it may not have got so far

    def is_over(self, events: dict[int, int]) -> bool:
        """Because it is no longer wanted, or has died. Its peer is then told how."""
        if self.peer.fileno() in events:
            return True
        if resident_bytes(self.pid) > self.most_bytes:
            self.has_grown = True
            self.kill()
        ended, status = os.waitpid(self.pid, 0 if self.alive in events else os.WNOHANG)
        if ended:
            died = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
            with contextlib.suppress(OSError):
                Wire(self.peer).send({"died": died, "status": os.WEXITSTATUS(status), "has_grown": self.has_grown})
        return bool(ended)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)

    def let_go(self) -> None:
        self.peer.close()
        os.close(self.alive)


def next_peer(control: socket.socket) -> tuple[socket.socket, int] | None:
    """Also says whom it wants."""
    descriptors = array.array("i")
    data, ancillary, _, _ = control.recvmsg(1, socket.CMSG_LEN(descriptors.itemsize))
    if not data:
        return None
    descriptors.frombytes(ancillary[0][2])
    return socket.socket(fileno=descriptors[0]), data[0]


def answer(wire: Wire) -> None:
    request = wire.receive()
    if "list" in request:
        from stridefuzz.worker.listing import list_ops

        return wire.send(list_ops())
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
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def run_hub(control: socket.socket) -> NoReturn:
    servers: list[Server] = []
    killed: list[int] = []

    def let_go() -> None:
        control.close()
        for server in servers:
            server.let_go()

    def end(collects: bool) -> NoReturn:
        for server in servers:
            server.kill()
        for pid in [*killed, *(server.pid for server in servers)] if collects else ():
            collect(pid, 0)
        os._exit(0)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    while True:
        watched = select.poll()
        watched.register(control, select.POLLIN)
        for server in servers:
            watched.register(server.peer, select.POLLRDHUP)
            watched.register(server.alive, select.POLLHUP)
        events = dict(watched.poll(100 if servers or killed else None))
        for server in [each for each in servers if each.is_over(events)]:
            server.kill()
            server.let_go()
            servers.remove(server)
            killed.append(server.pid)
        killed[:] = [pid for pid in killed if not collect(pid, os.WNOHANG)]
        if control.fileno() not in events:
            continue
        peer, wanted = next_peer(control) or end(collects=True)
        if wanted == HUB:
            with peer, contextlib.suppress(EOFError, ConnectionError):
                answer(Wire(peer))
            # Only now, since a handler would not run while a library is loaded or a compiler is waited for.
            signal.signal(signal.SIGTERM, lambda *_: end(collects=False))
            if __name__ == "__main__":
                signal_at_parents_death(signal.SIGTERM)
        else:
            room = readiness["room_of_large_programs"] if wanted == SERVER_OF_LARGE_PROGRAMS else 0
            servers.append(Server(peer, room, let_go))


if __name__ == "__main__":
    run_hub(socket.socket(fileno=int(sys.argv[1])))

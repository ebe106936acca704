"""Compiles the plug-in for this Python's libtorch, once for each build of PyTorch."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import traceback
from pathlib import Path
from typing import Callable

from stridefuzz import caches
from stridefuzz.wire import Json, Wire

COMPILERS = ("c++", "g++", "clang++")
# Kernels under these keys run for a dense tensor on the CPU.
EAGER_KEYS = ("", "CPU", "Autograd", "AutogradCPU", "ADInplaceOrView", "BackendSelect", "Conjugate", "Negative")


class NoPlugin(Exception):
    """Says why there can be none."""


def require_stock_kernels() -> None:
    """libtorch alone would be green over a bug in a kernel that this Python puts in the place of its own."""
    import torch

    for entry in sorted(torch.library._impls):
        namespace, op, key = entry.split("/")
        if namespace == "aten" and (key in EAGER_KEYS or key.startswith("Composite")):
            raise NoPlugin(f"this Python registers a kernel of its own for {op}")
    if torch.ops.loaded_libraries:
        raise NoPlugin(f"importing torch loads {min(torch.ops.loaded_libraries)}, which may replace kernels")


def compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    if named and not shutil.which(named[0]):
        raise NoPlugin(f"there is no C++ compiler {named[0]}, which CXX names")
    found = [[path] for path in map(shutil.which, COMPILERS) if path]
    found += [[str(path)] for path in Path(sys.prefix, "bin").glob("*-linux-gnu-g++")]
    if not named and not found:
        raise NoPlugin("there is no C++ compiler for the plug-in; install g++ or clang++, or name one in CXX")
    return named or found[0]


def flags_for(library: Path) -> list[str]:
    import torch

    # Conda keeps the libraries and the headers in the environment's own folders.
    headers = dict.fromkeys([Path(torch.__file__).parent / "include", library.parents[1] / "include"])
    release = tuple(int(part) for part in torch.__version__.split(".")[:2])
    return [
        *("-std=c++20" if release >= (2, 10) else "-std=c++17", "-O1", "-w", "-fPIC", "-fvisibility=hidden"),
        *("-DNDEBUG", "-DAT_PER_OPERATOR_HEADERS", f"-D_GLIBCXX_USE_CXX11_ABI={torch.compiled_with_cxx11_abi():d}"),
        *(f"-I{path}" for folder in headers for path in (folder, folder / "torch/csrc/api/include")),
        *("-shared", f"-L{library.parent}", "-Xlinker", "-rpath", "-Xlinker", str(library.parent)),
        *("-ltorch_cpu", "-lc10"),
    ]


def compile_for(key: Path, root: Path, command: list[str], flags: list[str]) -> Path:
    # As one unit, since nearly all the time goes into libtorch's headers.
    unit = root / "plugin.cpp"
    unit.write_text("".join(f'#include "{path.relative_to(root)}"\n' for path in sorted(root.glob("harness/*/*.cpp"))))
    made, log = root / "plugin.so", key.with_suffix(".log")
    with log.open("w") as output:
        done = subprocess.run([*command, f"-I{root}", unit, *flags, "-o", made], stdout=output, stderr=output)
    if done.returncode != 0:
        raise NoPlugin(f"{command[0]} cannot compile the plug-in; see {log}")
    log.unlink()
    return caches.keep(made, key)


def plugin_in(cache: Path, root: Path, say: Callable[[str], None]) -> Path:
    """`root` holds the sources."""
    import torch

    require_stock_kernels()
    library = (Path(torch.__file__).parent / "lib/libtorch_cpu.so").resolve(strict=True)
    flags = flags_for(library)
    digest = hashlib.sha256(repr([flags, library.stat().st_size, library.stat().st_mtime_ns]).encode())
    for source in sorted(root.glob("harness/libtorch/*")) + [root / "harness/worker/plugin.h"]:
        digest.update(source.read_bytes())
    key = cache / f"torch-{torch.__version__}-{digest.hexdigest()[:12]}.so"
    if plugin := caches.find(key):
        return plugin
    command = compiler()
    say(f"compiling the plug-in for PyTorch {torch.__version__}, once; this takes about half a minute")
    cache.mkdir(parents=True, exist_ok=True)
    with key.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another run may be compiling it just now
        return caches.find(key) or compile_for(key, root, command, flags)


def answer(cache: Path, root: Path, wire: Wire) -> Json:
    try:
        import torch
    except Exception as error:
        return {"broken": "".join(traceback.format_exception_only(type(error), error)).strip()}
    try:
        plugin = plugin_in(cache, root, lambda text: wire.send({"progress": text}))
    except (NoPlugin, OSError) as error:
        return {"why_not": str(error)}
    return {"plugin": str(plugin), "torch": str(torch.__version__)}


def main() -> None:
    wire = Wire(socket.socket(fileno=int(sys.argv[1])))
    request = wire.receive()
    wire.send(answer(Path(request["cache"]), Path(request["root"]), wire))


if __name__ == "__main__":
    main()

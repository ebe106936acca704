"""Tells which files and variables this Python, its PyTorch and its compiler need, for a confined process."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shlex
import shutil
import socket
import sys
from pathlib import Path
from typing import Iterator

from stridefuzz.wire import Json, Wire
from stridefuzz.worker.instruction_sets import fill_cache

# A prefix may be a project's folder or a home, so only these parts of it are shown.
PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "*-linux-gnu")
SYSTEM_PREFIXES = ("/", "/usr", "/usr/local")
SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/alternatives", "/sys/devices/system/cpu", "/sys/devices/system/node")
# A checkout of PyTorch has these beside files that are none of a report's business.
MODULES = ("torch", "torchgen", "functorch", "sitecustomize", "usercustomize")
# They choose the compiler and the kernels.
VARIABLES = ("CXX", "ATEN_CPU_CAPABILITY", "OPENBLAS_CORETYPE", "PJRT_DEVICE")


def modules() -> Iterator[Path]:
    for spec in filter(None, map(importlib.util.find_spec, MODULES)):
        yield from map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))


def holds_installed_packages(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


def compilers() -> list[Path]:
    named = os.environ.get("CXX", "g++")
    paths = [Path(found).absolute() for found in map(shutil.which, [named, *shlex.split(named)]) if found]
    return [*paths, *(path.resolve() for path in paths)]


def survey() -> Json:
    programs = [Path(sys.executable), *compilers()]
    prefixes = [Path(prefix) for prefix in (sys.prefix, sys.base_prefix, *SYSTEM_PREFIXES)]
    prefixes += [program.parents[1] for program in programs if program.parent.name == "bin"]
    parts = [path for prefix in prefixes for part in PARTS_OF_A_PREFIX for path in prefix.glob(part)]
    searched = [Path(entry).absolute() for entry in sys.path[1:]]
    packages = [folder for folder in searched if holds_installed_packages(folder)]
    own_modules = list(modules())
    importable = {*packages, *(module.parent for module in own_modules)}
    linked = [Path(entry).absolute() for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]
    libraries = [path for folder in linked for path in folder.glob("*.so*")]
    environment = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    environment.update(
        PATH=":".join(dict.fromkeys(str(path) for path in parts if path.name == "bin")),
        PYTHONPATH=":".join(str(folder) for folder in searched if folder in importable),
        LANG="C.UTF-8",
        USER="report",
    )
    if linked:
        environment["LD_LIBRARY_PATH"] = ":".join(map(str, linked))
    readable = [*programs, *parts, *packages, *own_modules, *libraries, *SYSTEM_FILES]
    return {"executable": sys.executable, "readable": list(map(str, readable)), "environment": environment}


def main() -> None:
    wire = Wire(socket.socket(fileno=int(sys.argv[1])))
    if probes := wire.receive()["probes"]:
        # A confined process cannot write the cache. If this fails, it will fail there too, and say why.
        with contextlib.suppress(Exception):
            fill_cache(Path(probes))
    wire.send(survey())


if __name__ == "__main__":
    main()

"""Builds the C++ kernels of many graphs with one run of the compiler, which takes a second however little it is given.

Programs are first rehearsed: they are compiled, and stop at the first kernel that is not built yet. Going on would hand
garbage to the next op, which may take it for an index.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
import sys
from typing import Any, Callable, Iterator
from unittest import mock

import torch

ENTRY = re.compile(r'(extern "C"\s+void\s+)kernel(?=\()')
INCLUDE = re.compile(r"^\s*#include.*$", re.MULTILINE)
NUMBERS: dict[str, Any] = {"int64_t": ctypes.c_int64, "long": ctypes.c_long, "float": ctypes.c_float}


class NotBuilt(BaseException):
    """No handler of a compiler's must take it for an error of the program."""


class Kernel:
    def __init__(self, source: str, argument_types: list[str] | None, build_alone: Callable[[], Any]) -> None:
        self.source = source
        self.argument_types = argument_types  # None on releases that call through ctypes themselves
        self.build_alone = build_alone
        self.built: Any = None
        self.has_had_its_build = False

    def bind(self, symbol: Any) -> None:
        symbol.restype = None
        kinds = [name.replace("const ", "") for name in self.argument_types or ()]

        def call(*given: Any) -> None:
            pairs = zip(kinds, given)
            symbol(*(NUMBERS[kind](x) if kind in NUMBERS else ctypes.c_void_p(x.data_ptr()) for kind, x in pairs))

        self.built = symbol if self.argument_types is None else call

    def can_join(self) -> bool:
        kinds = (name.replace("const ", "") for name in self.argument_types or ())
        return len(ENTRY.findall(self.source)) == 1 and all(kind in NUMBERS or kind.endswith("*") for kind in kinds)

    def __call__(self, *given: Any) -> Any:
        if wanted is not None and not self.has_had_its_build:
            wanted.append(self)
            raise NotBuilt
        if self.built is None:
            self.built = self.build_alone()
        return self.built(*given)


wanted: list[Kernel] | None = None
by_source: dict[str, Kernel] = {}


def inductors_compiler() -> Any:
    for module in ("torch._inductor.async_compile", "torch._inductor.codecache"):
        if compiler := getattr(sys.modules.get(module), "AsyncCompile", None):
            return compiler
    return None


@contextlib.contextmanager
def rehearsing() -> Iterator[list[Kernel]]:
    """Gives the list of the kernels that are compiled or called meanwhile."""
    global wanted  # compiled modules outlive any one rehearsal
    compiler = inductors_compiler()
    if compiler is None:
        yield []
        return
    has_bindings = hasattr(compiler, "cpp_pybinding")
    method = "cpp_pybinding" if has_bindings else "cpp"
    original = getattr(compiler, method)

    def put_off(self: Any, *given: Any) -> Kernel:
        kernel = Kernel(given[-1], given[0] if has_bindings else None, lambda: original(self, *given))
        made.append(by_source.setdefault(kernel.source, kernel))
        return made[-1]

    made: list[Kernel] = []
    wanted = made
    try:
        with mock.patch.object(compiler, method, put_off):
            yield made
    finally:
        wanted = None


def library_of(kernels: list[Kernel]) -> Any:
    """Inductor builds it, so the compiler and its flags are those of a single kernel."""
    includes = dict.fromkeys(line.strip() for kernel in kernels for line in INCLUDE.findall(kernel.source))
    bodies = [ENTRY.sub(rf"\1kernel_{i}", INCLUDE.sub("", kernel.source)) for i, kernel in enumerate(kernels)]
    source = "\n".join([*includes, *bodies, 'extern "C" void kernel() {}'])
    caches = torch._inductor.codecache
    if kernels[0].argument_types is None:
        return caches.CppCodeCache.load(source)
    return ctypes.CDLL(caches.CppPythonBindingsCodeCache.load_pybinding([], source).__self__.__file__)


def build(called: list[Kernel]) -> None:
    """A kernel that spoils the build is left over, and raises what Inductor does when it is called."""
    kernels = [kernel for kernel in dict.fromkeys(called) if kernel.built is None and kernel.can_join()]
    for kernel in called:
        kernel.has_had_its_build = True
    if len(kernels) < 2:
        return
    try:
        library = library_of(kernels)
    except Exception:
        build(kernels[: len(kernels) // 2])
        return build(kernels[len(kernels) // 2 :])
    for i, kernel in enumerate(kernels):
        kernel.bind(getattr(library, f"kernel_{i}"))

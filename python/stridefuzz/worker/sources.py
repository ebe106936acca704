"""Runs generated source so that compilers can read it back."""

from __future__ import annotations

import itertools
import linecache
import sys
import types

from stridefuzz.wire import Json

numbers = itertools.count()


def run_source(text: str, given: Json) -> Json:
    """Gives the globals of a new module."""
    module = types.ModuleType(f"generated_{next(numbers)}")
    sys.modules[module.__name__] = module
    path = f"<{module.__name__}>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    module.__dict__.update({name: value for name, value in given.items() if not name.startswith("__")})
    exec(compile(text, path, "exec", dont_inherit=True), module.__dict__)
    return module.__dict__

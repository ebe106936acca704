"""Lists the planted regressions, and makes a Python whose PyTorch has one of them."""

import ast
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

REGRESSIONS = Path(__file__).resolve().parent / "regressions"
HOOK_MODULE = "planted_regression"

HOOK = '''\
"""Runs a planted regression as soon as torch has been imported."""

import importlib.machinery
import runpy
import sys


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        runpy.run_path({path!r})


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch" else None
        if spec:
            spec.loader = Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder)
'''


@dataclass(frozen=True)
class Regression:
    path: Path
    target: str
    ops: str  # a value for --ops
    kind: str
    known: str | None  # the accepted finding in the same op and of the same kind


def read_regression(path: Path) -> Regression:
    """The file is only parsed, since running it would patch this process's PyTorch."""
    literals = {}
    for statement in ast.parse(path.read_text(), path).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant() as value):
                literals[name] = ast.literal_eval(value)
    try:
        return Regression(path, literals["TARGET"], literals["OPS"], literals["KIND"], literals["KNOWN"])
    except KeyError as missing:
        raise SystemExit(f"{path}: expected a literal {missing} at the top level") from None


def regressions(folder: str) -> list[Regression]:
    """The folder is "tuning", "held_out" or an absolute path."""
    paths = sorted((REGRESSIONS / folder).glob("*.py"))
    if not paths:
        raise SystemExit(f"there are no regressions in {REGRESSIONS / folder}")
    return [read_regression(path) for path in paths]


def patched_python(path: Path, folder: Path) -> Path:
    """Makes a virtual environment over this Python, in which importing torch plants the regression.

    A run under --python then meets it as a bug in PyTorch itself, with no --load to tell that anything has changed.
    """
    folder = folder.absolute()
    hook = HOOK.format(path=str(path.resolve(strict=True)))
    venv.create(folder, system_site_packages=True, symlinks=True, with_pip=False)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / f"{HOOK_MODULE}.py").write_text(hook)
    (packages / f"{HOOK_MODULE}.pth").write_text(f"import {HOOK_MODULE}\n")
    return folder / "bin" / "python"

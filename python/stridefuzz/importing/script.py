"""Runs a report's source, a statement at a time, so that one which raises does not keep the next from running."""

from __future__ import annotations
import __future__

import ast
import contextlib
import importlib
import linecache
import os
import random
import re
import sys
import traceback
import types
from typing import Any, Callable, Iterator

import torch

from stridefuzz.importing.sifting import bound_names, used_names
from stridefuzz.wire import Json

FILENAME = "<report>"
# People leave these imports out.
USUAL_NAMES = {"nn": "torch.nn", "F": "torch.nn.functional", "np": "numpy"}
# What a printed graph takes for granted.
GRAPH_NAMES = {"device": torch.device, "inf": float("inf"), "nan": float("nan")}
# Parts of PyTorch that do more than call ops, in ways that nothing here compares.
NOT_JUDGED = re.compile(
    r"\b(torch\.(?:fx|jit|onnx|distributed|ao|quantization|_refs|_prims|_decomp|_export|_functorch(?!\.config)"
    r"|_inductor\.(?!config|utils|test_case|aoti_compile_and_package|aoti_load_package)\w+|utils\.(?:checkpoint|data|cpp_extension))"
    r"|gradcheck|gradgradcheck|opcheck|make_fx|aot_function|aot_module|subprocess|multiprocessing"
    r"|threading)\b"
)


class UnreadableError(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def report_frames() -> Iterator[types.FrameType]:
    """The innermost first."""
    return (frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_filename == FILENAME)


def report_line() -> int:
    return next((frame.f_lineno for frame in report_frames()), 0)


def is_called_by_report() -> bool:
    """And not by PyTorch or a library on its behalf."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return next(file for file in files if os.path.dirname(file) != os.path.dirname(__file__)) == FILENAME


def first_line_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0][:200].rstrip(": ")


def describe_failure(error: BaseException) -> Json:
    frames = list(traceback.walk_tb(error.__traceback__))
    line = next((line for frame, line in reversed(frames) if frame.f_code.co_filename == FILENAME), 0)
    raiser = frames[-1][0].f_code.co_filename
    if isinstance(error, UnreadableError):
        return {"unreadable": str(error), "at": error.line}
    if isinstance(error, (NameError, ImportError)) and raiser == FILENAME:
        return {"unreadable": first_line_of(error), "at": line}
    is_own = raiser == FILENAME or re.search(r"/(testing|unittest)/", raiser) is not None
    return {
        "raised": first_line_of(error),
        "at": line,
        "is_check": isinstance(error, SystemExit) or (isinstance(error, AssertionError) and is_own),
        "is_by_rule": hasattr(error, "is_by_rule"),
    }


def on_the_cpu(source: str) -> str:
    source = re.sub(r"""(["'])(cuda|xpu|mps)(:\d+)?\1""", '"cpu"', source)
    source = re.sub(r"\btorch\.(cuda|xpu|mps)\.(synchronize|empty_cache)\(\)", "None", source)
    return re.sub(r"\.(cuda|xpu)\(\d*\)", '.to("cpu", copy=True)', source)


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tree = ast.parse(source)
        self.code = ast.dump(self.tree)
        self.statements = list(self.tree.body)
        self.left_out = [f"{name} is not judged" for name in dict.fromkeys(NOT_JUDGED.findall(self.spelt_out()))]
        self.names: Json = {}
        for node in self.tree.body:
            if isinstance(node, ast.FunctionDef) and self.is_never_called(node):
                self.call_or_leave_out(node)

    def spelt_out(self) -> str:
        """The source without comments, and with `from torch import fx` as `torch.fx`."""
        imports = [node for node in ast.walk(self.tree) if isinstance(node, ast.ImportFrom)]
        names = [f"{node.module}.{alias.name}" for node in imports for alias in node.names]
        return "\n".join([re.sub(r"#.*", "", self.source), *names])

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.spelt_out()) is not None

    def is_never_called(self, node: ast.FunctionDef) -> bool:
        registers = any(
            "compile" not in ast.dump(each) and "no_grad" not in ast.dump(each) for each in node.decorator_list
        )
        return not registers and node.name != "forward" and node.name not in used_names(self.tree)

    def call_or_leave_out(self, node: ast.FunctionDef) -> None:
        if len(node.args.args) > len(node.args.defaults):
            self.left_out.append(f"nothing calls {node.name} (line {node.lineno})")
        else:
            self.statements += ast.parse("\n" * (node.lineno - 1) + f"{node.name}()").body

    def start(self) -> None:
        linecache.cache[FILENAME] = (len(self.source), None, self.source.splitlines(keepends=True), FILENAME)
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        self.names = vars(module)
        self.names.update(
            {"torch": torch, "__file__": "report.py", **(GRAPH_NAMES if "torch.ops." in self.source else {})}
        )
        for name in set(USUAL_NAMES) & used_names(self.tree) - bound_names(self.tree):
            with contextlib.suppress(ImportError):
                self.names[name] = importlib.import_module(USUAL_NAMES[name])
        sys.argv = ["report.py"]
        # Its runs are compared, so they must draw the same numbers.
        random.seed(0)
        torch.default_generator.manual_seed(0)
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(0)

    def run(self, emit: Callable[[Json], None], last: Callable[[], Any]) -> Iterator[ast.stmt]:
        """Yields each statement that has run to its end. `last` runs after them all."""
        flags = __future__.annotations.compiler_flag if "module='__future__'" in self.code else 0
        has_raised = False
        for statement in [*self.statements, None]:
            try:
                if statement is None:
                    last()
                    return
                exec(compile(ast.Module([statement], []), FILENAME, "exec", flags, dont_inherit=True), self.names)
            except SystemExit as ending:
                if ending.code:
                    emit(describe_failure(ending))
                return
            except Exception as error:
                # A name may be missing only because the statement that was to bind it has raised.
                if not (has_raised and isinstance(error, NameError)):
                    emit(describe_failure(error))
                has_raised = True
            else:
                yield statement

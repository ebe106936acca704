"""Reads what a target's file declares in STRIDEFUZZ_TARGET, without running the file."""

from __future__ import annotations

import ast
import importlib.util
import json
import re
import socket
import sys
import tokenize
from pathlib import Path

from stridefuzz.wire import Json, Wire

PACKAGE = Path(__file__).parent
DECLARATION = "STRIDEFUZZ_TARGET"


def is_declaration(node: ast.stmt) -> bool:
    names = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return any(isinstance(name, ast.Name) and name.id == DECLARATION for name in names)


def source_of(path: Path, included: set[str]) -> tuple[str, ast.Module]:
    """As a part of a script that stands alone: with the recipes that it imports, and without its declaration."""
    with tokenize.open(path) as file:
        text = file.read()
    tree = ast.parse(text, str(path))
    lines = text.split("\n")
    for node in tree.body:
        module = node.module or "" if isinstance(node, ast.ImportFrom) else ""
        is_main = isinstance(node, ast.If) and "__main__" in ast.dump(node.test)
        if not (is_declaration(node) or is_main or module == "__future__" or module.startswith("stridefuzz.recipes.")):
            continue
        # Blank lines keep the numbers of the others, for error messages.
        lines[node.lineno - 1 : node.end_lineno] = [""] * ((node.end_lineno or 0) - node.lineno + 1)
        if module.startswith("stridefuzz.") and module not in included:
            included.add(module)
            lines[node.lineno - 1] = source_of(PACKAGE / "recipes" / f"{module.split('.')[-1]}.py", included)[0] + "\n"
    return "\n".join(lines), tree


def declaration_in(path: Path) -> Json | None:
    try:
        source, tree = source_of(path, set())
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"{path}:{getattr(error, 'lineno', None) or 1}: {type(error).__name__}: {error}") from None
    nodes = [node for node in tree.body if is_declaration(node)]
    if not nodes:
        return None
    place = f"{path}:{nodes[-1].lineno}: {DECLARATION}"
    try:
        declared = json.loads(json.dumps({**ast.literal_eval(nodes[-1].value)}))  # type: ignore[attr-defined]
    except (ValueError, TypeError):
        raise ValueError(f"{place}: expected a dict of strings and lists, all written out") from None
    has_code = len(tree.body) > len(nodes) + (ast.get_docstring(tree) is not None)
    return {
        "declared": {"name": re.sub(r"[^a-zA-Z0-9]", "-", path.stem), **declared},
        "summary": (ast.get_docstring(tree) or "").partition("\n")[0],
        "source": source if has_code else "",
        "place": place,
    }


def print_built_in() -> None:
    """For the build, so that the harness knows its own targets without Python."""
    found = filter(None, map(declaration_in, sorted(PACKAGE.glob("targets/*.py"))))
    print(json.dumps([{**each, "place": ""} for each in found]))


def answer(request: Json) -> Json:
    try:
        targets = [declaration_in(Path(path)) for path in request["files"]]
    except ValueError as error:
        return {"bad": str(error)}
    return {"targets": targets, "missing": [name for name in request["modules"] if not importlib.util.find_spec(name)]}


if __name__ == "__main__":
    wire = Wire(socket.socket(fileno=int(sys.argv[1])))
    wire.send(answer(wire.receive()))

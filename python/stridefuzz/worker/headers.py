"""Precompiles the header of Inductor's kernels on releases that parse it anew, for seconds, in every compile."""

from __future__ import annotations

import contextlib
import re
import subprocess
from pathlib import Path
from typing import Any, Iterator
from unittest import mock


def precompile(command: list[str]) -> None:
    """g++ picks up HEADER.gch by itself, and only for the flags that it was made with."""
    sources = [word for word in command if word.endswith(".cpp") and Path(word).is_file()]
    included = re.match(r'\s*#include "(/[^"]+\.h)"', Path(sources[0]).read_text()) if sources else None
    if included is None or "-o" not in command or Path(included[1] + ".gch").exists():
        return
    output = command[command.index("-o") + 1]
    flags = [
        word
        for word in command
        if word not in (*sources, "-o", output, "-shared") and not word.startswith(("-l", "-L", "-Wl"))
    ]
    subprocess.run(
        [*flags, "-x", "c++-header", included[1], "-o", included[1] + ".gch"], capture_output=True, check=False
    )


@contextlib.contextmanager
def precompiling_headers() -> Iterator[None]:
    """Does so for each compiler that is started meanwhile."""
    start = subprocess.Popen.__init__

    def watched(process: Any, args: Any, *more: Any, **options: Any) -> None:
        if isinstance(args, list):
            precompile([str(word) for word in args])
        start(process, args, *more, **options)

    with mock.patch.object(subprocess.Popen, "__init__", watched):
        yield

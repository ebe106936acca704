"""Runs stridefuzz in scratch folders and reads its summary."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BIN = Path(os.environ["STRIDEFUZZ_BIN"])

Summary = dict[str, Any]


def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="stridefuzz-bench-")


def stridefuzz(*args: object, corpus: Path | None = None, environment: dict[str, str] | None = None) -> Summary:
    """Without a corpus, it starts from an empty one. The summary gains what was printed."""
    with scratch() as folder:
        command = [BIN / "stridefuzz", *args, "--corpus", corpus or f"{folder}/corpus", "--out", folder]
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, check=False, env=os.environ | (environment or {})
        )
        if done.returncode > 1:
            raise SystemExit(f"stridefuzz {args} failed:\n{done.stderr}")
        summary: Summary = json.loads(Path(folder, "summary.json").read_text())
        return {**summary, "printed": done.stdout}


def calls(summary: Summary) -> int:
    return sum(target["calls"] for target in summary["targets"])

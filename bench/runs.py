"""Runs stridefuzz in scratch folders and reads its summary."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BIN = Path(os.environ["STRIDEFUZZ_BIN"])

Summary = dict[str, Any]

Row = tuple[str, float, float]  # what is measured, the figure, and the one that it is held against


def scratch() -> tempfile.TemporaryDirectory[str]:
    # The jobs of a killed campaign outlive it by a moment, and may still write.
    return tempfile.TemporaryDirectory(prefix="stridefuzz-bench-", ignore_cleanup_errors=True)


def stridefuzz(*args: object, corpus: Path | None = None, environment: dict[str, str] | None = None) -> Summary:
    """Without a corpus, it starts from an empty one. The summary gains the output, the exit code and the files."""
    # Benchmarks are about the ops that have a rule, unless they say otherwise.
    ops = ["--ops", "ruled"] if args[0] == "fuzz" and "--ops" not in args else []
    with scratch() as folder:
        command = [BIN / "stridefuzz", *args, *ops, "--corpus", corpus or f"{folder}/corpus", "--out", folder]
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, check=False, env=os.environ | (environment or {})
        )
        if not Path(folder, "summary.json").exists():
            raise SystemExit(f"stridefuzz {args} failed:\n{done.stderr}")
        summary: Summary = json.loads(Path(folder, "summary.json").read_text())
        if not summary["targets"]:
            raise SystemExit(f"stridefuzz {args} could not run:\n{done.stderr}")
        for finding in summary["findings"]:
            finding["case_text"] = Path(folder, finding["case"]).read_text()
        return {**summary, "printed": done.stdout, "exit": done.returncode}


def output_of(*command: object, environment: dict[str, str] | None = None) -> list[str]:
    """Its words."""
    return subprocess.check_output(list(map(str, command)), text=True, env=os.environ | (environment or {})).split()


def calls(summary: Summary) -> int:
    return sum(target["calls"] for target in summary["targets"])

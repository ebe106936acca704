"""Finds the programs that make a batch fail, so that the others need not be compiled again and again."""

from __future__ import annotations

import mmap
import re
import traceback
import zlib

import torch
from refusals import causes_of

SLOTS = 1 << 14
# For each op, how often a program with it has raised and how often not. All forks of the hub share it.
outcomes = memoryview(mmap.mmap(-1, 8 * SLOTS)).cast("I")


def slots_of(source: str) -> set[int]:
    return {2 * (zlib.crc32(op.encode()) % SLOTS) for op in re.findall(r"aten\.[\w.]+", source)}


def record(source: str, raised: bool) -> None:
    for slot in slots_of(source):
        outcomes[slot + (0 if raised else 1)] += 1


def is_likely_to_raise(source: str) -> bool:
    return any(outcomes[slot] > 1 and outcomes[slot] > outcomes[slot + 1] for slot in slots_of(source))


def programs_named_by(error: BaseException) -> set[str]:
    """From its message, or from the graph node that the compiler was at."""
    texts = []
    for cause in causes_of(error):
        texts.append(str(cause))
        for frame, _ in traceback.walk_tb(cause.__traceback__):
            node = frame.f_locals.get("n") if frame.f_code.co_name == "run_node" else None
            if isinstance(node, torch.fx.Node):
                texts.append(node.meta.get("stack_trace") or "")
    return set(re.findall(r"\bin (program_\d+)\b", " ".join(texts)))

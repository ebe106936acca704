"""Finds the programs that make a batch fail, so that the others need not be compiled again and again."""

from __future__ import annotations

import math
import mmap
import re
import traceback
import zlib

import torch

from stridefuzz.worker.refusals import causes_of

SLOTS = 1 << 14
USUAL_LOG_ODDS = -2.5
LEARNING_RATE = 0.8
# A program that runs alone loses about a fifth of what one that raises costs its graph.
WORTH_RUNNING_ALONE = 0.2
# A logistic model of which programs raise, learnt as they run: a weight for each trait. All forks of the hub share it.
weights = memoryview(mmap.mmap(-1, 4 * SLOTS)).cast("f")


def slots_of(traits: list[str]) -> set[int]:
    return {zlib.crc32(trait.encode()) % SLOTS for trait in traits}


def chance_of_raising(traits: list[str]) -> float:
    log_odds = USUAL_LOG_ODDS + sum(weights[slot] for slot in slots_of(traits))
    return (1 + math.tanh(log_odds / 2)) / 2


def record(traits: list[str], raised: bool) -> None:
    step = LEARNING_RATE * (raised - chance_of_raising(traits))
    for slot in slots_of(traits):
        weights[slot] += step


def is_likely_to_raise(traits: list[str]) -> bool:
    return chance_of_raising(traits) > WORTH_RUNNING_ALONE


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

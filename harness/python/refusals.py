"""Describes an exception by the one that began it, since compilers wrap theirs several times over."""

from __future__ import annotations

import os
import re
import traceback

from wire import Json


def causes_of(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (inner := getattr(chain[-1], "inner_exception", None) or chain[-1].__cause__ or chain[-1].__context__) and (
        inner not in chain
    ):
        chain.append(inner)
    return chain


def describe_error(error: BaseException) -> Json:
    root = causes_of(error)[-1]
    frames = traceback.StackSummary.extract(traceback.walk_tb(root.__traceback__), lookup_lines=False)
    site = f"{os.path.basename(frames[-1].filename)}:{frames[-1].name}" if frames else ""
    # TorchScript puts its traceback before the error itself.
    text = re.sub(r"(?s)^The following operation failed.*RuntimeError: ", "", str(root))
    return {
        "raised": type(error).__name__,
        "class": type(root).__name__,
        "message": " ".join(re.split("\nException raised from|\n+from user code|\n+While executing", text)[0].split())[
            :300
        ],
        "site": site,
    }

"""What a report's own assertions and errors show, and what is still in doubt when all of its calls agree."""

from __future__ import annotations

import re
from typing import Iterator

from stridefuzz.importing.script import Script
from stridefuzz.wire import Json

# Reports compare their results with these, and are about some other call.
COMPARISONS = {
    *("equal", "allclose", "isclose", "all", "any", "ne", "gt", "lt", "ge", "le", "isnan", "isinf", "isfinite"),
    *(
        "abs",
        "max",
        "min",
        "sum",
        "mean",
        "norm",
        "linalg_vector_norm",
        "count_nonzero",
        "is_nonzero",
        "_local_scalar_dense",
    ),
}
# These make inputs.
FILLS = re.compile(r"new_\w+|\w+_like|normal_|uniform_|random_|to|_to_copy")


def subjects_in(recorded: list[Json]) -> list[Json]:
    """The calls without a rule, outside compiled functions, that the report may be about."""
    calls = [event for event in recorded if "unruled" in event and event["program"] == 0]
    calls = [call for call in calls if not (call["is_plain"] and FILLS.fullmatch(call["unruled"].partition(".")[0]))]
    others = [call for call in calls if call["unruled"].partition(".")[0] not in COMPARISONS or not call["is_plain"]]
    return others if others or any("call" in event and event["program"] == 0 for event in recorded) else calls


def uses_in(recorded: list[Json]) -> set[str]:
    """Compilers, transforms and derivatives. A report copies tensors in passing, so a round trip is none of them."""
    return {event["uses"] for event in recorded if "uses" in event} - {"roundtrip"}


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[A-Za-z_]+", text))


def is_quoted(error: str, rest: str) -> bool:
    words = words_of(error.partition(": ")[2])[:80]
    return len(words) > 15 and words in words_of(rest)


def symptoms(real: list[Json], recorded: list[Json], rest: str, is_all_by_rule: bool) -> Iterator[Json]:
    """`rest` is the text around the code."""
    in_eager = {event["at"] for event in recorded if "raised" in event}
    lacks_device = any("lacks_device" in event for event in recorded)
    is_transformed = bool(uses_in(recorded) - {"derivative"})
    for event in real:
        if "raised" not in event:
            continue
        line, error = event["at"], event["raised"]
        subject = ""
        if event["is_check"] and line not in in_eager:
            subject = f"the check at line {line} fails, and holds in plain eager calls"
        elif event["is_check"] and not is_all_by_rule and not lacks_device:
            subject = f"the report's own check at line {line} fails; whose fault that is, nothing tells"
        is_by_rule = any(each.get("is_by_rule") and each["at"] == line for each in recorded)
        is_reported = is_quoted(error, rest) and not is_by_rule and not (is_transformed and line in in_eager)
        if "INTERNAL ASSERT FAILED" in error or (is_reported and not subject and not event["is_check"]):
            subject = f"line {line} raises {'the error that the report quotes' if is_reported else 'an internal error'}"
        if subject:
            yield {"shown": error, "kind": "" if event["is_check"] else "refuses", "subject": subject}
        elif event["is_check"] or is_quoted(error, rest):
            yield {"left_out": f"line {line} raises {error}, though no call was found to be wrong"}
        else:
            yield {"notice" if is_by_rule else "left_out": f"line {line} raises {error}"}


def doubts(script: Script, recorded: list[Json]) -> Iterator[str]:
    """A twin shows only what depends on a layout, so agreement with it may say nothing about the report."""
    subjects = subjects_in(recorded)
    is_compared_otherwise = bool(uses_in(recorded)) or any(
        event.get("target", "eager") not in ("eager", "roundtrip") for event in recorded
    )
    if not subjects or is_compared_otherwise or script.mentions(r"\bassert"):
        return
    if all(call["is_plain"] for call in subjects):
        yield f"{subjects[-1]['unruled']} has no rule, and on contiguous operands it is its own twin"
    for event in recorded:
        if "asks_layout" in event:
            yield f"the report looks at the layout that {event['asks_layout']} gives, for which there is no rule"
        if "finds_difference" in event:
            yield f"line {event['finds_difference']} finds a difference, though no call was found to be wrong"

"""Compares what two runs of a report gave at each compiled call, transform and derivative."""

from __future__ import annotations

from typing import Callable, Iterator

import torch

from stridefuzz.wire import Json

# As shares of the largest element: up to the first is rounding, and beyond the second is not.
ROUNDING = {
    torch.float64: (1e-12, 1e-6),
    torch.float32: (3e-5, 1e-2),
    torch.float16: (4e-3, 1e-1),
    torch.bfloat16: (3e-2, 3e-1),
}
# A result that should be zero is all noise, so a difference below this is never taken for a bug.
LEAST_DIFFERENCE = 1e-4
# The machine lacks something, or PyTorch says that it does not support the call.
NO_FAULT = {"InvalidCxxCompiler", "InvalidBackend", "TritonMissing", "ImportError", "ModuleNotFoundError"}
UNSUPPORTED = {"Unsupported", "UserError"}


def shown(kind: str, text: str) -> Json:
    return {"shown": text, "kind": kind}


def compare_values(label: str, seen: torch.Tensor, right: torch.Tensor) -> Json | None:
    if seen.shape != right.shape:
        return shown("shape", f"{label} has sizes={list(seen.shape)}; expected {list(right.shape)}")
    differs = (seen != right) & ~((seen != seen) & (right != right))
    if not differs.any():
        return None
    gap = torch.where(differs, (seen.to(torch.cdouble) - right.to(torch.cdouble)).abs().nan_to_num(torch.inf), 0)
    at = int(gap.argmax())
    text = f"element {at} of {label} is {seen.flatten()[at].item():.7g}; expected {right.flatten()[at].item():.7g}"
    if right.real.dtype in ROUNDING:
        close, far = ROUNDING[right.real.dtype]
        scale = float(right.abs().double().nan_to_num(0, 0, 0).max())
        if gap.max() <= close * scale:
            return None
        if gap.max() <= max(far * scale, LEAST_DIFFERENCE):
            return {"left_out": f"{text}, which may be rounding"}
    return shown("values", text)


def compare_layouts(label: str, seen: Json, right: Json, keeps_layouts: bool, asks_strides: bool) -> Json | None:
    if not seen.get("is_inside", True) and right["is_inside"]:
        return shown("out-of-bounds", f"{label} has sizes={seen['sizes']} and reaches past its storage")
    if "sizes" not in seen or "sizes" not in right:
        return None
    for key in ("sizes", "dtype"):
        if seen[key] != right[key]:
            return shown("shape", f"{label} has {key}={seen[key]}; expected {right[key]}")
    if keeps_layouts and seen["owner"] != right["owner"]:
        return shown("aliasing", f"{label} lies in the storage of {seen['owner']}; expected that of {right['owner']}")
    if not keeps_layouts or seen["strides"] == right["strides"]:
        return None
    # PyTorch does not promise strides, so they decide only a report that looks at them.
    text = f"{label} has strides={seen['strides']}; expected strides={right['strides']}"
    return shown("strides", text) if asks_strides else {"difference": text}


def compare_refusals(seen: Json, right: Json) -> Json:
    if not seen["error"]:
        return shown("accepts", f"the call is accepted; expected a refusal: {right['error']}")
    if right["error"]:
        return {"both_raise": True}
    if NO_FAULT & set(seen["types"]) or seen["types"][0] in UNSUPPORTED:
        return {"left_out": f"it cannot run here: {seen['error']}"}
    return shown("refuses", f"the call is refused: {seen['error']}")


def compare_point(seen: Json, right: Json, varied: Callable[[], Json], asks_strides: bool) -> Iterator[Json]:
    if seen["error"] or right["error"]:
        yield compare_refusals(seen, right)
        return
    for label in dict.fromkeys([*right["tensors"], *seen["tensors"]]):
        ours, theirs = seen["tensors"].get(label), right["tensors"].get(label)
        if ours is None or theirs is None:
            # A variable is listed only by a run that has changed it.
            if "before" not in (ours or theirs):
                yield shown("shape", f"{label} is {'missing' if ours is None else 'not expected'}")
                continue
            ours, theirs = ours or {"values": theirs["before"]}, theirs or {"values": ours["before"]}
        if found := compare_layouts(label, ours, theirs, seen["keeps_layouts"], asks_strides):
            yield found
        if ours["values"] is None or theirs["values"] is None:
            yield {"left_out": f"the values of {label} are not compared"}
        elif found := compare_values(label, ours["values"], theirs["values"]):
            # The varied run is like one of the two, unless what it gives is a matter of chance.
            again = varied().get("tensors", {}).get(label, theirs)["values"]
            is_steady = again is not None and not all(
                compare_values(label, again, each["values"]) for each in (ours, theirs)
            )
            yield found if is_steady else {"left_out": f"{label} is random or uninitialised"}


def compare_runs(
    seen: list[str], right: list[str], varied: Callable[[], list[str]], asks_strides: bool, only_derivatives: bool
) -> Iterator[Json]:
    """Each run is the files of its checkpoints. It stops at the first that diverges, since the rest follows from it."""
    for i, paths in enumerate(zip(seen, right)):
        ours, theirs = (torch.load(path) for path in paths)
        if (ours["line"], ours["target"]) != (theirs["line"], theirs["target"]):
            break
        if only_derivatives and ours["target"]:
            continue

        def varied_point(i: int = i) -> Json:
            return torch.load(varied()[i]) if i < len(varied()) else {}

        against = "on contiguous operands" if only_derivatives else "in eager"
        events = list(compare_point(ours, theirs, varied_point, asks_strides))
        for event in sorted(events, key=lambda event: event.get("kind") == "strides"):
            place = f"{ours['title']} (line {ours['line']})"
            if "shown" in event:
                subject = f"{place} differs from the same calls {against}"
                yield {**event, "subject": subject, "of_derivative": not ours["target"]}
                return
            yield {key: f"{place}: {text}" for key, text in event.items()}
    else:
        if len(seen) == len(right):
            return
    yield {"left_out": "the report takes another course when it runs in plain eager calls"}

"""Compares what two runs of a report gave at each compiled call, transform and derivative."""

from __future__ import annotations

from typing import Callable, Iterator, Optional

import torch

from stridefuzz.importing.transcribing import short_name
from stridefuzz.recipes.results import tensors_in
from stridefuzz.wire import Json, Wire
from stridefuzz.worker.tensors import bytes_of

# Gives a checkpoint of the run with this nudge and this seed; None if there is no time left for it.
Varied = Callable[[int, int], Optional[Json]]

# The machine lacks something, or PyTorch says that it does not support the call.
NO_FAULT = {"InvalidCxxCompiler", "InvalidBackend", "TritonMissing", "ImportError", "ModuleNotFoundError"}
UNSUPPORTED = {"Unsupported", "UserError"}


def shown(kind: str, text: str) -> Json:
    return {"shown": text, "kind": kind}


def wrong_element(label: str, at: int, seen: torch.Tensor, right: torch.Tensor) -> Json:
    return shown(
        "values",
        f"element {at} of {label} is {seen.flatten()[at].item():.7g}; expected {right.flatten()[at].item():.7g}",
    )


def compare_values(label: str, seen: torch.Tensor, right: torch.Tensor, varied: Varied, wire: Wire) -> Json | None:
    """The harness compares them, and asks for the varied runs that their envelopes need."""

    def attached(tensor: torch.Tensor) -> list[int]:
        return wire.attach(bytes_of(tensors_in(tensor)[0].resolve_neg().clone().untyped_storage()))

    if seen.shape != right.shape or seen.dtype != right.dtype:
        return shown(
            "shape", f"{label} has sizes={list(seen.shape)} {seen.dtype}; expected {list(right.shape)} {right.dtype}"
        )
    if bytes_of(seen.untyped_storage()) == bytes_of(right.untyped_storage()):
        return None
    wire.send({"compare": short_name(tensors_in(right)[0].dtype), "seen": attached(seen), "right": attached(right)})
    has_all_runs = True
    while "vary" in (reply := wire.receive()):
        point = varied(*reply["vary"])
        has_all_runs &= point is not None
        again = (point or {}).get("tensors", {}).get(label, {}).get("values")
        wire.send({"values": attached(again)} if again is not None and again.dtype == right.dtype else {})
    if reply["is_random"]:
        return {"left_out": f"{label} is random or uninitialised"}
    found = None if reply["wrong"] is None else wrong_element(label, reply["wrong"], seen, right)
    return found if has_all_runs or not found else {"left_out": f"{found['shown']}, which may be rounding"}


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


def compare_point(seen: Json, right: Json, varied: Varied, wire: Wire, asks_strides: bool) -> Iterator[Json]:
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
        elif found := compare_values(label, ours["values"], theirs["values"], varied, wire):
            yield found
            if "shown" in found:
                return


def compare_runs(
    seen: list[str],
    right: list[str],
    varied: Callable[[int, int], list[str] | None],
    wire: Wire,
    asks_strides: bool,
    only_derivatives: bool,
) -> Iterator[Json]:
    """Each run is the files of its checkpoints. It stops at the first that diverges, since the rest follows from it."""
    for i, paths in enumerate(zip(seen, right)):
        ours, theirs = (torch.load(path) for path in paths)
        if (ours["line"], ours["target"]) != (theirs["line"], theirs["target"]):
            break
        if only_derivatives and ours["target"]:
            continue

        def varied_point(nudge: int, seed: int, i: int = i) -> Json | None:
            points = varied(nudge, seed)
            return None if points is None else torch.load(points[i]) if i < len(points) else {}

        against = "on contiguous operands" if only_derivatives else "in eager"
        events = list(compare_point(ours, theirs, varied_point, wire, asks_strides))
        for event in sorted(events, key=lambda event: event.get("kind") == "strides"):
            place = f"{ours['title']} (line {ours['line']})"
            if "shown" in event:
                subject = f"{place} differs from the same calls {against}"
                yield {**event, "subject": subject, "target": ours["target"], "of_derivative": not ours["target"]}
                return
            yield {key: f"{place}: {text}" for key, text in event.items()}
    else:
        if len(seen) == len(right):
            return
    yield {"left_out": "the report takes another course when it runs in plain eager calls"}

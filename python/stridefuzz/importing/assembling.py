"""Makes cases of the events that were recorded, however the report ended."""

from __future__ import annotations

import re

from stridefuzz.wire import Json

MOST_COMPILED = 24
MOST_PROGRAMS = 1000


def statement(event: Json) -> str:
    if "declare" in event:
        return str(event["declare"])
    names = event.get("results", []) + (["*_"] if event.get("several") and event["results"] else [])
    return f"{', '.join(names)}{' = ' if names else ''}{event['call']}"


def case_of(steps: list[Json], settings: str, ending: str) -> Json:
    lines = [statement(step) for step in steps if "declare" in step or "call" in step]
    return {
        "case": "\n".join(["stridefuzz 1", settings, *lines, ending, ""]),
        "values": {step["name"]: step["values"] for step in steps if "values" in step},
        "lacks": next((step["lacks"] for step in steps if "lacks" in step), ""),
    }


def returned_by(steps: list[Json]) -> str:
    returned = [name for step in steps for name in step.get("returned", [])]
    if not any("in_list" in step for step in steps):
        # With no function around the calls, whatever nothing else uses is the outcome.
        used = set(re.findall(r"\w+", " ".join(step["call"] for step in steps if "call" in step)))
        returned += [name for step in steps for name in step.get("results", []) if name not in used | {"_"}]
    results = ", ".join(dict.fromkeys(returned))
    return (
        ""
        if not returned
        else f"return [{results}]"
        if any(step.get("in_list") for step in steps)
        else f"return {results}"
    )


def steps_by_program(events: list[Json]) -> dict[int, list[Json]]:
    """The first step of each says what it is."""
    programs: dict[int, list[Json]] = {}
    for event in (dict(event) for event in events if "program" in event):
        steps = programs.setdefault(event["program"], [])
        if "results" in event:
            next(step for step in reversed(steps) if "call" in step).update(event)
        elif "target" in event and steps:
            steps[0].update(event)
        else:
            steps.append(event)
    return programs


def programs_of(events: list[Json]) -> tuple[list[Json], list[str]]:
    """Those of compiled functions come first. Also says what is left out."""
    recorded = steps_by_program(events)
    compiled: list[Json] = []
    outside: list[Json] = []
    parts: list[Json] = []
    for opening, *steps in recorded.values():
        whole = recorded[opening["part_of"]][0] if "part_of" in opening else opening
        settings = whole.get("settings", "") + (opening["settings"] if whole is not opening else "")
        shared = {"target": whole["target"], "is_compiled": whole["program"] > 0, "op": opening.get("op", "")}
        program = {**shared, **case_of(steps, settings, returned_by(steps) if whole is opening else "")}
        (outside if whole["program"] == 0 else compiled if whole is opening else parts).append(program)
    compiled.sort(key=lambda program: program["target"] == "roundtrip")
    # Whatever a case of a compiled function leaves out, the report's own runs compare.
    distinct = [
        list({(each["target"], each["case"]): each for each in reversed(own)}.values())[::-1]
        for own in (compiled, parts)
    ]
    left_out = [f"only the first {MOST_PROGRAMS} calls without a rule are judged"] * (len(outside) > MOST_PROGRAMS)
    return [*distinct[0][:MOST_COMPILED], *distinct[1][:MOST_PROGRAMS], *outside[:MOST_PROGRAMS]], left_out

"""Makes cases of the events that were recorded, however the report ended."""

from __future__ import annotations

import re

from stridefuzz.wire import Json

MOST_PROGRAMS = 24


def op_in_question(steps: list[Json], prose: str) -> str:
    """An unchecked op that the report may well be about, if there is one."""
    unchecked = [step for step in steps if "unchecked" in step]
    for step in unchecked:
        if "results" not in step:
            return str(step["unchecked"])  # it raised, crashed or hung
    telling = [step for step in steps if not step.get("makes_input")]
    for step in telling:
        stem = re.escape(step.get("unchecked", "").partition(".")[0].strip("_"))
        if stem and (
            step["is_view"]
            or re.search(rf"(\b{stem}_?\b[`(]|[`.]{stem}_?\b)" if len(stem) < 5 else rf"\b{stem}_?\b", prose)
        ):
            return str(step["unchecked"])
    # Views at the end only present a result.
    while telling and "call" in telling[-1] and telling[-1]["is_view"] and "results" in telling[-1]:
        telling.pop()
    if not any("call" in step for step in steps) and not telling:
        telling = unchecked
    return str(telling[-1].get("unchecked", "")) if telling else ""


def statement(event: Json) -> str:
    if "declare" in event:
        return str(event["declare"])
    names = event.get("results", []) + (["*_"] if event.get("several") and event["results"] else [])
    return f"{', '.join(names)}{' = ' if names else ''}{event['call']}"


def program_of(events: list[Json], prose: str) -> Json:
    kept: list[Json] = []
    for event in events:
        if "results" in event:
            next(step for step in reversed(kept) if "line" in step).update(event)
        elif "target" not in event:
            kept.append(event)
    text = "\n".join(["stridefuzz 1", *(statement(event) for event in kept if "declare" in event or "call" in event)])
    returned = [name for event in kept for name in event.get("returned", [])]
    if not any("returned" in event and "line" not in event for event in kept):
        # With no function around the calls, whatever nothing else uses is the outcome.
        used = set(re.findall(r"\w+", " ".join(event["call"] for event in kept if "call" in event)))
        returned += [name for event in kept for name in event.get("results", []) if name not in used]
    steps = [event for event in kept if "line" in event]
    results = ", ".join(dict.fromkeys(returned))
    if any(event.get("in_list") for event in kept):
        results = f"[{results}]"
    return {
        "target": [event["target"] for event in events if "target" in event][-1],
        "case": text + (f"\nreturn {results}\n" if returned else "\n"),
        "unchecked": [
            f"{step['unchecked']} (line {step['line']})"
            for step in steps
            if "unchecked" in step and not step["makes_input"]
        ],
        "in_question": op_in_question(steps, prose),
    }


def assemble(events: list[Json], prose: str) -> Json:
    """The first program has the calls outside any compiled function."""
    by_number: dict[int, list[Json]] = {}
    for event in events:
        if "program" in event:
            by_number.setdefault(event["program"], []).append(event)
    programs: list[Json] = []
    for own in by_number.values():
        if (program := program_of(own, prose)) not in programs:
            programs.append(program)
    notices = list(dict.fromkeys(event["notice"] for event in events if "notice" in event))
    if len(programs) > MOST_PROGRAMS:
        notices.append(
            f"of {len(programs) - 1} different calls of compiled functions, the first {MOST_PROGRAMS - 1} are judged"
        )
    return {"programs": programs[:MOST_PROGRAMS], "notices": notices}

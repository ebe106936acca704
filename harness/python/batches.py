"""Runs whole programs, many in one compile where that is asked for."""

from __future__ import annotations

import sys
from typing import Any, Callable

import torch
from refusals import describe_error
from sources import run_source
from suspects import is_likely_to_raise, programs_named_by, record
from tensors import describe, storage_of, tensor_over
from wire import Json, Wire


class Job:
    """One function, and the inputs of each time that it is called."""

    def __init__(self, spec: Json, number: int, wire: Wire) -> None:
        self.spec = spec
        self.wire = wire
        self.name = f"program_{number}"
        self.source: str = spec["source"].replace("def f(", f"def {self.name}(", 1)
        self.snapshots: list[Json] = []

    def make_inputs(self, turn: int) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """Every declaration as a tensor, and those of them that the function takes."""
        storages: list[torch.UntypedStorage] = []
        for item in self.spec["turns"][turn]:
            made = storage_of(self.wire.bytes_at(item["bytes"]), item["resizable"]) if "bytes" in item else None
            storages.append(storages[item["over"]] if made is None else made)
        declared = [tensor_over(storage, item["layout"]) for storage, item in zip(storages, self.spec["turns"][turn])]
        return declared, [tensor for tensor, item in zip(declared, self.spec["turns"][turn]) if "over" in item]


def run_together(recipe: Json, jobs: list[Job]) -> None:
    """Raises what the target raises. The jobs have equally many turns."""
    if "torch._dynamo" in sys.modules:
        torch._dynamo.reset_code_caches() if hasattr(torch._dynamo, "reset_code_caches") else torch._dynamo.reset()
    source = "\n".join(job.source for job in jobs)
    names = [[f"x{j}_{i}" for i in range(job.spec["arity"])] for j, job in enumerate(jobs)]
    calls = ", ".join(f"{job.name}({', '.join(own)})" for job, own in zip(jobs, names))
    source += f"\ndef together({', '.join(name for own in names for name in own)}):\n    return [{calls}]\n"
    function = run_source(source, recipe)["together" if len(jobs) > 1 else jobs[0].name]
    options = {"marked": True} if jobs[0].spec["marked"] else {}
    prepared: Callable[..., Any] = recipe["prepare"](function, **options)
    for job in jobs:
        job.snapshots = []
    for turn in range(len(jobs[0].spec["turns"])):
        made = [job.make_inputs(turn) for job in jobs]
        outputs = prepared(*(tensor for _, passed in made for tensor in passed))
        for job, (declared, _), returned in zip(jobs, made, outputs if len(jobs) > 1 else [outputs]):
            snapshot = describe([*declared, *returned], job.wire)
            if "digests" in recipe:
                snapshot["digests"] = [recipe["digests"](tensor) for tensor in (*declared, *returned)]
            job.snapshots.append(snapshot)


def run_alone(recipe: Json, job: Job) -> None:
    try:
        run_together(recipe, [job])
    except Exception as error:
        job.snapshots.append({"refusal": describe_error(error)})


def run_batch(recipe: Json, jobs: list[Job]) -> None:
    """On a failure, sets aside the job that the error names, or else splits the batch."""
    while len(jobs) > 1:
        try:
            return run_together(recipe, jobs)
        except Exception as error:
            named = programs_named_by(error)
        suspects = [job for job in jobs if job.name in named][: len(jobs) // 2] or jobs[: len(jobs) // 2]
        run_batch(recipe, suspects)
        jobs = [job for job in jobs if job not in suspects]
    for job in jobs:
        run_alone(recipe, job)


def run_jobs(recipe: Json, request: Json, wire: Wire) -> Json:
    jobs = [Job(spec, number, wire) for number, spec in enumerate(request["jobs"])]
    batches: dict[tuple[int, bool], list[Job]] = {}
    for job in jobs:
        if job.spec["batched"] and not is_likely_to_raise(job.source):
            batches.setdefault((len(job.spec["turns"]), job.spec["marked"]), []).append(job)
        else:
            run_alone(recipe, job)
    for batch in batches.values():
        run_batch(recipe, batch)
    for job in jobs:
        if job.spec["batched"]:
            record(job.source, "refusal" in job.snapshots[-1])
    return {"jobs": [job.snapshots for job in jobs]}

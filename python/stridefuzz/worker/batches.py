"""Runs whole programs, many in one compile where that is asked for.

The kernels of a batch are built with one run of the C++ compiler. Each graph is named before it runs, so that after a
crash only its programs need to run alone.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
from typing import Any, Callable, Iterable, Iterator

import torch

from stridefuzz.recipes.inputs import given_as
from stridefuzz.recipes.results import tensors_in
from stridefuzz.recipes.training import gradients, with_loss
from stridefuzz.wire import Json, Wire
from stridefuzz.worker.device import device
from stridefuzz.worker.kernels import Kernel, NotBuilt, build, rehearsing
from stridefuzz.worker.lines import take_lines
from stridefuzz.worker.refusals import describe_error
from stridefuzz.worker.sources import run_source
from stridefuzz.worker.suspects import is_likely_to_raise, programs_named_by, record
from stridefuzz.worker.tensors import describe, storage_of, tensor_over

# More would save little, and one that raises costs them all.
JOBS_IN_A_GRAPH = 12
CALLS_IN_A_GRAPH = 48


def keep_cached_graphs_apart(tag: str) -> None:
    """The caches are on, but a graph meets only those of its own function, so that a finding repeats by itself."""
    config = sys.modules.get("torch.compiler.config")
    if config is not None and hasattr(config, "cache_key_tag"):
        config.cache_key_tag = tag  # type: ignore[attr-defined]


class Job:
    """One function, and the inputs of each time that it is called."""

    def __init__(self, spec: Json, number: int, wire: Wire) -> None:
        self.spec = spec
        self.wire = wire
        self.number = self.graph = number  # of the first job in its graph
        self.name = f"program_{number}"
        self.source: str = spec["source"].replace("def f(", f"def {self.name}(", 1)
        self.settings: Json = eval(f"dict({spec['settings'][2:]})")
        self.trains_on_loss = bool(spec["leaves"]) and spec["incoming"] == "loss"
        self.snapshots: list[Json] = []
        self.lines: list[int] = []  # that its graph was the first to run

    def make_inputs(self, turn: int, recipe: Json) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """Every declaration as a tensor, and those of them that the function takes."""
        place, adopt = (recipe.get(step, lambda same: same) for step in ("place", "adopt"))
        storages: list[torch.UntypedStorage] = []
        for item in self.spec["turns"][turn]:
            made = storage_of(self.wire.bytes_at(item["bytes"]), item["resizable"]) if "bytes" in item else None
            storages.append(storages[item["over"]] if made is None else place(made))
        declared = [adopt(tensor_over(own, item["layout"])) for own, item in zip(storages, self.spec["turns"][turn])]
        return declared, [tensor for tensor, item in zip(declared, self.spec["turns"][turn]) if "over" in item]

    def observe(self, tensors: list[torch.Tensor], recipe: Json) -> None:
        snapshot = describe(tensors, self.wire)
        if "hashes" in recipe:
            hashed = (pair for tensor in tensors for pair in recipe["hashes"](tensor))
            snapshot["hashes"] = [{"bytes": self.wire.attach(held), "digest": digest} for held, digest in hashed]
        self.snapshots.append(snapshot)


class Group:
    """Jobs that are compiled as one function. They have equally many turns."""

    def __init__(self, recipe: Json, jobs: list[Job]) -> None:
        self.recipe = recipe
        self.jobs = jobs
        self.prepared: Callable[..., Any] | None = None
        self.tag = os.urandom(8).hex()

    def prepare(self) -> Callable[..., Any]:
        source = "\n".join(job.source for job in self.jobs)
        names = [[f"x{j}_{i}" for i in range(job.spec["arity"])] for j, job in enumerate(self.jobs)]
        calls = ", ".join(f"{job.name}({', '.join(own)})" for job, own in zip(self.jobs, names))
        source += f"\ndef together({', '.join(name for own in names for name in own)}):\n    return [{calls}]\n"
        function = run_source(source, self.recipe)["together" if len(self.jobs) > 1 else self.jobs[0].name]
        prepare = self.recipe.get("prepare", lambda same: same)
        # A layer without dynamic shapes is given the same tasks as the target above it.
        marked = self.jobs[0].spec["marked"] and "marked" in inspect.signature(prepare).parameters
        self.function = with_loss(function) if self.jobs[0].trains_on_loss else function
        settings = {} if "over_turns" in self.recipe else self.jobs[0].settings
        prepare = functools.partial(prepare, **settings, **({"marked": True} if marked else {}))
        kind, held = (self.jobs[0].spec[key] for key in ("inputs", "held"))
        prepared: Callable[..., Any] = given_as(kind, prepare, self.function, held) if kind else prepare(self.function)
        return prepared

    def train(self, job: Job, prepared: Callable[..., Any]) -> None:
        for turn, function in enumerate([self.function, prepared][: len(job.spec["turns"])]):
            device.seed(job.spec["seed"])
            inputs = job.make_inputs(turn, self.recipe)[1]
            leaves, incoming, between = (job.spec[key] for key in ("leaves", "incoming", "between"))
            if "derivatives" in self.recipe:
                found = self.recipe["derivatives"](function, inputs, leaves, turn > 0, **job.settings)
            else:
                found = gradients(function, inputs, leaves, incoming, turn == 0, between)
            job.observe(found, self.recipe)

    def transform(self, job: Job) -> None:
        made = [job.make_inputs(turn, self.recipe) for turn in range(len(job.spec["turns"]))]
        results = self.recipe["over_turns"](self.function, [passed for _, passed in made], **job.settings)
        for (declared, _), returned in zip(made, results):
            job.observe([*declared, *tensors_in(returned)], self.recipe)

    def take_turns(self, prepared: Callable[..., Any]) -> None:
        for turn in range(len(self.jobs[0].spec["turns"])):
            made = [job.make_inputs(turn, self.recipe) for job in self.jobs]
            device.seed(self.jobs[0].spec["seed"])
            outputs = prepared(*(tensor for _, passed in made for tensor in passed))
            for job, (declared, _), returned in zip(self.jobs, made, outputs if len(self.jobs) > 1 else [outputs]):
                job.observe([*declared, *tensors_in(returned)], self.recipe)

    def run(self) -> list[Group]:
        """If one of several jobs raises, gives the groups to run instead."""
        for job in self.jobs:
            job.snapshots = []
            job.graph = self.jobs[0].number
        first = self.jobs[0]
        first.wire.interject({"begins": [job.number for job in self.jobs]})  # a death from now on is theirs
        torch.set_num_threads(first.spec["threads"])
        keep_cached_graphs_apart(self.tag)
        try:
            self.prepared = self.prepared or self.prepare()
            if first.spec["leaves"]:
                self.train(first, self.prepared)
            elif "over_turns" in self.recipe:
                self.transform(first)
            else:
                self.take_turns(self.prepared)
        except Exception as error:
            if len(self.jobs) > 1:
                return self.split(programs_named_by(error))
            self.jobs[0].snapshots.append({"refusal": describe_error(error, self.jobs[0].source)})
        finally:
            first.lines += take_lines()
        return []

    def split(self, named: set[str]) -> list[Group]:
        half = len(self.jobs) // 2
        suspects = [job for job in self.jobs if job.name in named][:half] or self.jobs[:half]
        return [Group(self.recipe, suspects), Group(self.recipe, [job for job in self.jobs if job not in suspects])]


def plan(recipe: Json, jobs: list[Job]) -> Iterator[Group]:
    """Each group is formed only when those before it have run, and so with what they have taught.

    Jobs that fit in one graph always share it, so that a finding about that graph repeats. They have one spelling,
    as the case of that finding will.
    """
    by_spelling: dict[str, list[Job]] = {}
    for job in jobs:
        if not job.spec["batched"] or (len(jobs) > JOBS_IN_A_GRAPH and is_likely_to_raise(job.spec["traits"])):
            yield Group(recipe, [job])
            continue
        waiting = by_spelling.setdefault(job.spec["spelling"], [])
        waiting.append(job)
        if len(waiting) == JOBS_IN_A_GRAPH or sum(each.spec["calls"] for each in waiting) >= CALLS_IN_A_GRAPH:
            yield Group(recipe, by_spelling.pop(job.spec["spelling"]))
    for waiting in by_spelling.values():
        yield Group(recipe, waiting)


def rehearse(group: Group, wanted: list[Kernel]) -> list[Group]:
    """Gives the groups that have to run again, since they called a kernel that is not built yet."""
    with rehearsing() as own:
        try:
            parts = group.run()
        except NotBuilt:
            wanted += own
            return [group]
    if parts:
        return [unfinished for part in parts for unfinished in rehearse(part, wanted)]
    for job in group.jobs:
        record(job.spec["traits"], "refusal" in job.snapshots[-1])
    return []


def run_groups(groups: Iterable[Group]) -> None:
    """A backward pass is compiled only when its forward pass has run, and so waits for the next round."""
    while groups:
        wanted: list[Kernel] = []
        groups = [again for group in groups for again in rehearse(group, wanted)]
        build(wanted)


def run_jobs(recipe: Json, request: Json, wire: Wire) -> Json:
    if "torch._dynamo" in sys.modules:
        torch._dynamo.reset_code_caches() if hasattr(torch._dynamo, "reset_code_caches") else torch._dynamo.reset()
    jobs = [Job(spec, number, wire) for number, spec in enumerate(request["jobs"])]
    # Settings may change the compiler's flags, so such a job's kernels cannot be built with others.
    apart = [job for job in jobs if job.spec["alone"] or job.settings]
    for job in apart:
        Group(recipe, [job]).run()
    run_groups(plan(recipe, [job for job in jobs if job not in apart]))
    return {
        "jobs": [[{**snapshot, "graph": job.graph} for snapshot in job.snapshots] for job in jobs],
        "lines_by_job": [job.lines for job in jobs],
    }

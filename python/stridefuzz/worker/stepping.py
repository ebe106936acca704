"""Runs a program one call at a time, and describes the tensors of each."""

from __future__ import annotations

from typing import Any

import torch

from stridefuzz.recipes.results import tensors_in
from stridefuzz.wire import Json, Wire
from stridefuzz.worker.device import device
from stridefuzz.worker.guard_pages import guard_pages
from stridefuzz.worker.lines import take_lines
from stridefuzz.worker.refusals import describe_error, reason_within_aten
from stridefuzz.worker.tensors import bytes_of, describe, fill_fresh_memory, name_of, storage_of, tensor_over
from stridefuzz.worker.users_ops import call_users_op

MEMORY_FORMATS = [torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d]
USUAL_FILL = 0xCD


def leaves_the_plan(request: Json, reply: Json) -> bool:
    """The later calls count on each valid write, and on the refusal of each invalid call."""
    is_accepted = bool(reply) and "refusal" not in reply
    return is_accepted if request["is_invalid"] else request["writes"] and not is_accepted


class Stepper:
    def __init__(self, recipe: Json, wire: Wire, fill: int) -> None:
        self.wire = wire
        self.fill = fill or USUAL_FILL
        self.steps: list[list[torch.Tensor]] = []
        # The harness pairs storages by address, so none may be freed while its program lasts.
        self.held: list[list[torch.UntypedStorage]] = []
        self.names = {**recipe, "t": self.steps}
        self.place = recipe.get("place", lambda storage: storage)
        self.adopt = recipe.get("adopt", lambda tensor: tensor)

    def declare(self, request: Json) -> torch.Tensor:
        layout = request["layout"]
        if "bytes" in request:
            storage = self.place(storage_of(self.wire.bytes_at(request["bytes"]), request["resizable"]))
        else:
            over = self.steps[request["over"][0]][request["over"][1]]
            storage, layout = over.untyped_storage(), {"dtype": name_of(over.dtype), **layout}
        made: torch.Tensor = self.adopt(tensor_over(storage, layout))
        is_leaf = request.get("is_leaf") and (made.is_floating_point() or made.is_complex())
        return made.requires_grad_() if is_leaf else made

    def call_without_rule(self, code: str, conditions: Json, is_of_the_load: bool) -> list[torch.Tensor]:
        device.seed(conditions["seed"])
        fill_fresh_memory(conditions["fill"] or self.fill)
        if torch.get_num_threads() != conditions["threads"]:
            torch.set_num_threads(conditions["threads"])
        callee, _, arguments = code.partition("(")
        # Only a recipe that leaves calls alone runs the op's own kernel.
        if not is_of_the_load or "call" in self.names:
            return tensors_in(eval(code, self.names))
        args, kwargs = eval(f"(lambda *args, **kwargs: (args, kwargs))({arguments}", self.names)
        with device.poisoning(conditions["fill"] or self.fill):
            results = call_users_op(eval(callee, self.names), args, kwargs, conditions)
        return tensors_in(results)

    def backward(self, request: Json) -> list[torch.Tensor]:
        incoming, operands = ([self.steps[call][i] for call, i in request[key]] for key in ("incoming", "operands"))
        pairs = [pair for pair in zip(self.steps[request["forward"]], incoming) if pair[0].requires_grad]
        if not pairs:
            raise NotImplementedError("no result has a gradient")
        leaves = [operand for operand in operands if operand.requires_grad]
        results, given = zip(*pairs)
        found = iter(torch.autograd.grad(results, leaves, given, allow_unused=True))
        return tensors_in([next(found) if operand.requires_grad else None for operand in operands])

    def step(self, request: Json) -> Any:
        if "conditions" in request:
            results = self.call_without_rule(request["code"], request["conditions"], request["of_the_load"])
            return [] if request.get("is_void") else results
        if "backward" in request:
            return self.backward(request["backward"])
        return eval(request["code"], self.names) if "code" in request else self.declare(request)

    def refusal_of(self, request: Json, error: Exception) -> Json:
        code = request.get("code", "")
        refusal = describe_error(error, code)
        is_users_kernel = request.get("of_the_load") and "call" not in self.names
        if isinstance(error, NotImplementedError) and is_users_kernel and not refusal["declared"]:
            refusal["declared"] = reason_within_aten(lambda: self.step(request))
        return refusal

    def run(self, request: Json) -> Json:
        at = request["at"]
        del self.steps[request["kept"] :], self.held[request["kept"] :]
        while len(self.steps) <= at:
            self.steps.append([])
            self.held.append([])
        try:
            result = self.step(request)
        except Exception as error:
            return {"refusal": self.refusal_of(request, error)}
        if isinstance(result, torch.memory_format):
            return {"answer": MEMORY_FORMATS.index(result)}
        if isinstance(result, int):
            return {"answer": int(result)}
        results = result if isinstance(result, (list, tuple)) else [result]
        self.steps[at] = [item for item in results if isinstance(item, torch.Tensor)]
        return {"count": len(self.steps[at])}

    def gradient(self, request: Json) -> Json:
        """Both gradients are float64 numbers in row-major order, two for a complex element."""
        result, leaf = (self.steps[call][index] for call, index in (request["result"], request["leaf"]))
        numbers = torch.tensor(request["upstream"], dtype=torch.float64)
        upstream = torch.view_as_complex(numbers.view(-1, 2)) if result.is_complex() else numbers
        upstream = upstream.to(result.device, result.dtype).view(result.shape)
        if request["reversed"]:
            backwards = list(reversed(range(result.dim())))
            upstream = upstream.permute(backwards).contiguous().permute(backwards)
        try:
            (found,) = torch.autograd.grad(result, leaf, upstream, retain_graph=True)
        except Exception as error:
            return {"refusal": describe_error(error)}
        device.synchronize()
        wide = torch.empty(found.shape, dtype=torch.complex128 if found.is_complex() else torch.float64).copy_(found)
        return {"gradient": self.wire.attach(bytes_of(wide.untyped_storage()))}

    def has(self, call: int, result: int) -> bool:
        """A plan counts on results that the target may have refused to give."""
        return call < len(self.steps) and result < len(self.steps[call])

    def answer(self, request: Json) -> Json:
        """Empty for a call that lacks an operand."""
        if "upstream" in request:
            return self.gradient(request)
        # PyTorch's own ops get the memory that they get in the baseline.
        if "of_the_load" in request:
            guard_pages.turn(request["of_the_load"] and not device.name)
            device.has_margins = request["of_the_load"]
        for declaration in request.get("first", ()):
            is_possible = "over" not in declaration or self.has(*declaration["over"])
            if is_possible and (refusal := self.run(declaration).get("refusal")):
                return {"broken": f"it cannot make an input: {refusal['message']}"}
        watched = [ref for ref in request["watch"] if self.has(*ref)]
        if "before" in request:
            reply = {"before": request["before"]}
        elif watched != request["watch"]:
            return {}
        else:
            reply = {"at": request["at"], **self.run(request)}
            watched += [[request["at"], result] for result in range(len(self.steps[-1]))]
        tensors = [self.steps[call][result] for call, result in watched]
        self.held[-1] += [tensor.untyped_storage() for tensor in tensors]
        return {**reply, "watch": watched, **describe(tensors, self.wire)}

    def follow(self, plans: list[list[Json]]) -> Json:
        """A plan is the requests of one program, and its trace is their answers."""
        traces: list[list[Json]] = []
        lines = []
        for plan in plans:
            self.wire.interject({"begins": len(traces)})  # a death from now on is this program's
            traces.append([])
            for request in plan:
                if "broken" in (reply := self.answer(request)):
                    return reply
                traces[-1].append(reply)
                if "at" in request and leaves_the_plan(request, reply):
                    break
            lines.append(take_lines())
        return {"traces": traces, "lines_by_plan": lines}

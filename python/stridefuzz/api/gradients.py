"""Judges a kernel's gradient on its sample. The twin shares a backward pass that is wrong on every layout."""

from __future__ import annotations

import functools
import itertools
import re
from typing import Any, Callable, Sequence

import torch

from stridefuzz.api.subjects import Subject, Tensors
from stridefuzz.api.trials import Failure, Trials
from stridefuzz.worker.users_ops import seed_all

# Relative to the elements. Only a dtype that is listed has the digits for finite differences.
STEPS = {torch.float64: (1e-4, 1e-5, 1e-6, 1e-3, 1e-2, 3e-2), torch.float32: (3e-3, 1e-3, 1e-2, 3e-2)}
# A backward pass may use a coarser formula than the forward pass, or round on its way.
TOLERANCE = 0.01
# The gradient must be wrong in the first number of directions, before it is right in the second.
TIMES_WRONG, TIMES_RIGHT = 3, 2
HAS_NO_FORMULA = "no autograd formula|derivative for .* is not implemented"


def has_own_backward(results: Tensors) -> bool:
    """A graph of ATen's nodes gives the gradient that its author has asked for, with any `detach`."""
    seen: set[Any] = set()
    nodes: list[Any] = [result.grad_fn for result in results]
    while nodes:
        if (node := nodes.pop()) is None or node in seen:
            continue
        if isinstance(node, torch.autograd.function.BackwardCFunction) or "Cpp" in node.name():
            return True
        seen.add(node)
        nodes += [earlier for earlier, _ in node.next_functions]
    return False


class Gradients:
    def __init__(self, subject: Subject, trials: Trials, samples: Sequence[Tensors]) -> None:
        self.subject = subject
        self.trials = trials
        self.samples = samples
        self.contract = subject.contract
        self.random = torch.Generator().manual_seed(1)
        given = subject.operands.tensors[: self.contract.operands]
        first = subject.operands.of_arguments
        self.is_asked_for = any(tensor.requires_grad for tensor in given)
        # If the sample says which arguments have a gradient, it is believed.
        names_some = any(tensor.requires_grad for tensor in given[:first])
        self.places = [
            i
            for i, tensor in enumerate(given)
            if tensor.requires_grad
            or (i < first and not names_some and (tensor.is_floating_point() or tensor.is_complex()))
        ]

        self.contract.constants = [
            i for i in range(len(given)) if i not in self.places and given[i].is_floating_point()
        ]

    def noise_like(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.randn(tensor.shape, generator=self.random, dtype=torch.float64).to(tensor.device)

    def outputs_of(self, tensors: Tensors) -> list[torch.Tensor]:
        seed_all(1)
        outputs = self.subject.outputs(self.subject.function, tensors)
        reals = (torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in outputs)
        return [each for each in reals if each.is_floating_point()]

    def leaves_of(self, tensors: Tensors) -> list[torch.Tensor]:
        return [t.contiguous().clone().requires_grad_(i in self.places) for i, t in enumerate(tensors)]

    def gradients_of(self, outputs: Tensors, weights: Tensors, leaves: Tensors) -> dict[int, torch.Tensor]:
        pairs = [(output, weight.to(output.dtype)) for output, weight in zip(outputs, weights) if output.requires_grad]
        results, incoming = zip(*pairs)
        found = torch.autograd.grad(results, [leaves[i] for i in self.places], incoming, allow_unused=True)
        return {i: gradient for i, gradient in zip(self.places, found) if gradient is not None}

    def why_there_is_none(self, outputs: Tensors | Failure, leaves: Tensors) -> str:
        """Also notes a backward pass that fails."""
        if isinstance(outputs, Failure):
            return outputs.words
        if not any(output.requires_grad for output in outputs):
            return "no result requires a gradient"
        is_own = has_own_backward(outputs)
        found = self.trials.attempt(lambda: self.gradients_of(outputs, list(map(self.noise_like, outputs)), leaves))
        if not isinstance(found, Failure):
            return "" if found else "every gradient is None"
        is_missing = isinstance(found.error, NotImplementedError) or re.search(HAS_NO_FORMULA, found.words)
        if not is_missing and (is_own or self.is_asked_for or found.error is None):
            kind = "refuses" if found.error else "crash"
            self.contract.wrong_gradient = kind, f"on contiguous operands, its backward pass fails: {found.words}"
        return found.words

    def estimate(
        self, loss_at: Callable[[float], float], steps: Sequence[float], slope: float, size: float
    ) -> float | None:
        """The slope by finite differences, if they settle on one that is not the given one."""
        estimates = {}
        for step in steps:
            estimate = (loss_at(step) - loss_at(-step)) / (2 * step)
            if abs(estimate - slope) <= TOLERANCE * size:
                return None
            if abs(estimate) < float("inf"):
                estimates[step] = estimate
        ordered = [estimates[step] for step in sorted(estimates)]
        # A step that is lost in a cast down gives 0.
        moved = [each for each in ordered if each] or ordered
        spread, best = min(((abs(a - b), a) for a, b in zip(moved, moved[1:])), default=(float("inf"), 0))
        is_settled = spread <= 0.1 * (abs(best) + size) if size == size else spread < float("inf")
        return best if is_settled and not abs(best - slope) <= 4 * spread + TOLERANCE * size else None

    def difference_on(self, sample: Tensors, dtype: torch.dtype) -> str:
        """What is wrong, if anything is."""
        places = [i for i in self.places if sample[i].dtype == dtype and sample[i].numel()]
        scales = {i: (sample[i].abs().nan_to_num(0, 0) + (not sample[i].any())).double() for i in places}
        # The sample may sit on a tie, where any one-sided gradient is right.
        point = [
            t + (scales[i] * self.noise_like(t) / 64).to(dtype) if i in places else t for i, t in enumerate(sample)
        ]
        leaves = self.leaves_of(point)
        outputs = self.outputs_of(leaves)
        weights = [self.noise_like(each) * each.isfinite() * each.requires_grad for each in outputs]
        if any(each.isnan().any() for each in outputs):
            raise ValueError("a result is NaN")
        terms_of_loss = [(w * each.detach()).masked_fill(w == 0, 0) for w, each in zip(weights, outputs)]
        rounding = sum(torch.finfo(each.dtype).eps * float(terms.norm()) for each, terms in zip(outputs, terms_of_loss))
        gradients = self.gradients_of(outputs, weights, leaves)
        for i in set(places) & set(gradients):
            right = wrong = 0
            while right < TIMES_RIGHT:
                direction = scales[i] * self.noise_like(point[i])

                def loss_at(step: float, i: int = i, direction: torch.Tensor = direction) -> float:
                    moved = [(t + step * direction).to(dtype) if j == i else t for j, t in enumerate(point)]
                    pairs = zip(weights, self.outputs_of(self.leaves_of(moved)))
                    return sum(float((w * each.detach()).masked_fill(w == 0, 0).sum()) for w, each in pairs)

                terms = (gradients[i].double() * direction).masked_fill(direction == 0, 0)
                size = float(terms.norm()) + rounding / (TOLERANCE * STEPS[dtype][0])
                estimate = self.estimate(loss_at, STEPS[dtype], float(terms.sum()), size)
                right, wrong = (right + 1, wrong) if estimate is None else (right, wrong + 1)
                if wrong == TIMES_WRONG:
                    return (
                        f"on contiguous operands, the gradient of {self.subject.operands.names()[i]} gives the slope "
                        f"{float(terms.sum()):.4g} in a random direction; finite differences give {estimate:.4g}"
                    )
        return ""

    def judge(self) -> None:
        leaves = self.leaves_of(self.samples[0])
        outputs = self.trials.attempt(lambda: self.outputs_of(leaves))
        if why := self.why_there_is_none(outputs, leaves):
            self.contract.not_judged["autograd"] = f"it has no backward pass ({why})"
        if why or self.subject.reference or isinstance(outputs, Failure) or not has_own_backward(outputs):
            return
        reasons = []
        for sample, dtype in itertools.product(self.samples[:-1], STEPS):
            if {sample[i].dtype for i in self.places if sample[i].is_floating_point()} != {dtype}:
                continue
            observed = self.trials.attempt(functools.partial(self.difference_on, sample, dtype))
            reasons.append(observed.words if isinstance(observed, Failure) else "")
            if isinstance(observed, str) and observed:
                self.contract.wrong_gradient = "values", observed
                return
        if all(reasons):
            why = reasons[0] if reasons else "they need float32 or float64"
            self.contract.notes.append(f"its gradient is not held to finite differences ({why})")

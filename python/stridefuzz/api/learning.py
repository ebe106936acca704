"""Takes a kernel's contract from its sample, by experiment."""

from __future__ import annotations

import functools
import itertools
import sys
from typing import Callable, Iterator, Mapping, Sequence

import torch

from stridefuzz.api.commands import program
from stridefuzz.api.forking import ending_of
from stridefuzz.api.gradients import Gradients
from stridefuzz.api.outcomes import CannotJudge
from stridefuzz.api.subjects import Contract, Subject, Tensors, copy_with_strides
from stridefuzz.api.trials import Failure, Trials, report_study, with_trials
from stridefuzz.worker.device import device
from stridefuzz.worker.guard_pages import guard_pages
from stridefuzz.worker.hub import in_child
from stridefuzz.worker.tensors import fill_fresh_memory
from stridefuzz.worker.users_ops import have_equal_bits, on_fake_tensors, seed_all

# Of the largest operand: in the sample from which most calls are made, and in any.
FEW_ELEMENTS = 300
MOST_ELEMENTS = 1 << 23
# Of Python functions in one call, about a fifth of a second's worth.
MOST_STEPS = 200_000
# Of tensors in one call, as far as they grow with the square of a size.
MOST_BYTES = 1 << 22
LONGEST_SIZE = 4200
FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def most_elements(tensors: Tensors) -> int:
    return max(tensor.numel() for tensor in tensors)


def sizes_in(tensors: Tensors) -> list[int]:
    return sorted({size for tensor in tensors for size in tensor.shape}, reverse=True)


def resized(tensors: Tensors, changes: Mapping[int, int]) -> list[torch.Tensor]:
    """Equal sizes change together. Integers that may have been indices stay in range."""
    made = []
    for tensor in tensors:
        for dim, size in enumerate(tensor.shape):
            if size in changes:
                tensor = torch.cat([tensor] * -(-changes[size] // size), dim).narrow(dim, 0, changes[size])
        for size, to in changes.items() if tensor.dtype in (torch.int32, torch.int64) else ():
            tensor = torch.where(tensor.abs() < size, tensor.fmod(to), tensor)
        made.append(tensor)
    return made


def are_alike(ours: Tensors, theirs: Tensors) -> bool:
    """As far as two precisions give the same. It tells only whether they compute the same function."""

    def is_alike(a: torch.Tensor, b: torch.Tensor) -> bool:
        a, b = (each.cpu().to(torch.complex128) for each in (a, b))
        if a.shape != b.shape or not a.numel():
            return a.shape == b.shape
        largest = float(b.abs().nan_to_num(0, 0).max())
        # Only the narrower dtype may have overflowed.
        is_near = torch.isclose(a, b, 0, largest / 16, equal_nan=True) | a.isinf() | b.isinf()
        return bool(is_near.double().mean() >= 0.9)

    return len(ours) == len(theirs) and all(map(is_alike, ours, theirs))


def other_values(tensor: torch.Tensor, number: int) -> torch.Tensor:
    """They stay inside most domains."""
    if tensor.is_floating_point() or tensor.is_complex():
        return (tensor.to(tensor.dtype if tensor.element_size() > 1 else torch.float32) / 2 + 1 / (number + 7)).to(
            tensor
        )
    return torch.zeros_like(tensor)


class Study:
    def __init__(self, subject: Subject, trials: Trials) -> None:
        self.subject = subject
        self.trials = trials
        self.contract = subject.contract
        self.sample = [tensor.detach() for tensor in subject.operands.tensors]

    def run(
        self, tensors: Tensors, fill: int = 0xCD, slack: int = 0, may_stray: bool = False
    ) -> list[torch.Tensor] | Failure:
        """On contiguous copies, with `slack` cells of fresh memory behind each. Gives the results, then those."""

        def experiment() -> list[torch.Tensor]:
            seed_all(1)
            fill_fresh_memory(fill)
            with device.poisoning(fill):
                copies = [t.new_empty(t.numel() + slack)[: t.numel()].view(t.shape).copy_(t) for t in tensors]
                outputs = self.subject.results(self.subject.function, copies) + copies
            return [output.clone() for output in outputs]

        guard_pages.take_damage()
        outputs = self.trials.attempt(experiment)
        return Failure("it writes beside a tensor") if guard_pages.take_damage() and not may_stray else outputs

    def takes(self, tensors: Tensors) -> bool:
        return not isinstance(self.run(tensors), Failure)

    def is_unsafe(self, tensors: Tensors) -> bool:
        """It crashes, or its results depend on memory that nobody has written."""
        if isinstance(exact := self.run(tensors), Failure):
            return exact.error is None
        first, second = (self.run(tensors, fill, slack=1024) for fill in (0, 0x3F))
        if isinstance(first, Failure) or isinstance(second, Failure):
            return True
        return not all(map(have_equal_bits, first, second))

    def learn_layouts(self) -> None:
        def refusal_of(plain: set[int]) -> Exception | None:
            copies = [t.contiguous().clone() if i in plain else copy_with_strides(t) for i, t in enumerate(self.sample)]
            outcome = self.trials.attempt(lambda: self.subject.results(self.subject.function, copies))
            return outcome.error if isinstance(outcome, Failure) else None

        strided = {i for i, tensor in enumerate(self.sample) if not tensor.is_contiguous()}
        plain: set[int] = set()
        for i in sorted(strided) if strided and refusal_of(strided) else ():
            plain |= set() if refusal_of(plain | {i}) else {i}
        for i in strided - plain if strided and refusal_of(strided) else ():
            order = sorted(range(self.sample[i].dim()), key=self.sample[i].stride().__getitem__, reverse=True)
            self.contract.orders[i] = order
            self.sample[i] = self.sample[i].permute(order)
            self.contract.notes.append(f"{self.subject.operands.names()[i]} keeps its dims in the order {order}")
        if self.contract.orders and isinstance(failure := self.run(self.sample, may_stray=True), Failure):
            raise CannotJudge(f"{self.subject.title} takes its sample, but no dense copy of it: {failure.words}")

    def learn_related_sizes(self) -> None:
        """A kernel may trust that one size is half of another, or that an argument repeats it."""
        numbers = {leaf for leaf in self.subject.operands.leaves if type(leaf) is int and leaf > 1}
        kept = {size for t in self.sample if t.numel() in numbers and t.dim() > 1 for size in t.shape}
        # An operator's arguments change with the sizes that they equal, unless they look like dims.
        kept |= {size for size in numbers if size < 4 or not self.subject.is_judged_as_it_is}
        sizes = [size for size in sizes_in(self.sample) if size > 1]
        is_trusted: dict[int, bool] = {}
        for pair in itertools.combinations(sizes, 2):
            is_in_one_tensor = set(pair) <= set(self.sample[0].shape)
            if is_in_one_tensor or (pair[0] % pair[1] and pair[0] - pair[1] > 1):
                continue
            for size in set(pair) - set(is_trusted):
                is_trusted[size] = self.is_unsafe(resized(self.sample, {size: 2 * size}))
            kept |= set(pair) if any(is_trusted[size] for size in pair) else set()
        self.contract.kept_sizes = [size for size in sizes if size in kept]
        if self.contract.kept_sizes:
            self.contract.notes.append(f"the sizes {self.contract.kept_sizes} stay, since others are tied to them")

    def free_sizes(self, tensors: Tensors) -> list[int]:
        return [size for size in sizes_in(tensors) if size not in self.contract.kept_sizes]

    def smaller_sizes(self, tensors: Tensors, size: int) -> Iterator[int]:
        """From the smallest. Sizes that differ stay different."""
        taken = sizes_in(tensors)
        few = [each for each in range(3, 10) if each not in taken][:1]
        blocks = [step * times for step in (8, 16, 32, 64, 128, 256, 512, 1024) for times in (1, 2, 3)]
        return (each for each in few + sorted(set(blocks) - set(taken)) if each < size)

    def smallest(self) -> Tensors:
        tensors: Tensors = self.sample
        large = [size for size in self.free_sizes(tensors) if size > 9]
        at_once = resized(tensors, dict(zip(large, (n for n in range(3, 99) if n not in sizes_in(tensors)))))
        if most_elements(tensors) <= FEW_ELEMENTS or self.takes(at_once):
            return tensors if most_elements(tensors) <= FEW_ELEMENTS else at_once
        for size in large:
            candidates = (resized(tensors, {size: to}) for to in self.smaller_sizes(tensors, size))  # noqa: B023
            tensors = next(filter(self.takes, candidates), tensors)
        return tensors

    def largest(self, only_layouts: bool) -> Tensors:
        tensors: Tensors = self.sample
        while most_elements(tensors) > MOST_ELEMENTS:
            sizes = [] if only_layouts else self.free_sizes(tensors)
            halves = (resized(tensors, {size: size // 2}) for size in sizes if size > 3)  # noqa: B023
            tensors = next(filter(self.takes, halves), [])
            if not tensors:
                raise CannotJudge(f"a sample may have {MOST_ELEMENTS:,} elements in a tensor, unless it can be shrunk")
        if tensors is not self.sample:
            self.contract.notes.append(f"the sample is shrunk to {most_elements(tensors):,} elements in a tensor")
        return tensors

    def cost_of(self, tensors: Tensors) -> tuple[int, int] | None:
        """Calls in Python, and bytes. Unlike time, they are the same in each check."""
        steps, before = itertools.count(), guard_pages.bytes_taken()
        sys.setprofile(lambda *_: next(steps))
        outputs = self.run(tensors, may_stray=True)
        sys.setprofile(None)
        return None if isinstance(outputs, Failure) else (next(steps) // 2, guard_pages.bytes_taken() - before)

    def learn_pace(self, samples: Sequence[Tensors]) -> None:
        """Thousands of rows would look like a hang in Triton's interpreter, and like a leak in an attention kernel."""
        small = samples[0]
        once = self.cost_of(small)
        for size in (each for each in self.free_sizes(small) if each > 0):
            twice, thrice = (self.cost_of(resized(small, {size: times * size})) for times in (2, 3))
            if not (once and twice and thrice):
                continue
            steps, squared_bytes = twice[0] - once[0], (thrice[1] - 2 * twice[1] + once[1]) / 2
            times = min(MOST_STEPS / max(steps, 1), (MOST_BYTES / max(squared_bytes, 1e-3)) ** 0.5)
            if times * size < LONGEST_SIZE:
                self.contract.longest[size] = max(int(times * size), size + 1)
        if self.contract.longest:
            limits = ", ".join(f"{size} to {most}" for size, most in self.contract.longest.items())
            self.contract.notes.append(f"since it is costly, sizes grow only from {limits}")
            # A batch multiplies the work.
            self.contract.longest.update({size: 3 for size in set(sizes_in(samples[-2])) - set(sizes_in(small))})

    def learn_writes(self, tensors: Tensors, outputs: Tensors) -> None:
        self.contract.results = len(outputs) - len(tensors)
        # A raw write leaves no mark where the right values are there already, so it is tried on others too.
        floats = [
            other_values(t, i + 1) if t.is_floating_point() or t.is_complex() else t for i, t in enumerate(tensors)
        ]
        integers = [i for i, tensor in enumerate(tensors) if floats[i] is tensor]
        others = [floats, *([other_values(t, 0) if j == i else t for j, t in enumerate(tensors)] for i in integers)]
        written = set()
        for before in [tensors, *others]:
            after = outputs if before is tensors else self.run(before, may_stray=True)
            for i, tensor in enumerate(before) if not isinstance(after, Failure) else ():
                written |= set() if have_equal_bits(tensor, after[i - len(before)]) else {i}  # type: ignore[index]
        copies = [tensor.contiguous().clone() for tensor in tensors]
        self.trials.attempt(lambda: self.subject.results(self.subject.function, copies))
        written |= {i for i, copy in enumerate(copies) if copy._version > 0}
        if self.subject.may_write is not None:
            written = {i for i in written if i >= self.subject.operands.of_arguments} | set(self.subject.may_write)
        self.contract.written = sorted(written)
        if not self.contract.results and not written:
            raise ValueError("it returns no tensor or number, and writes to none of its arguments")

    def learn_reference(self) -> None:
        reference = self.subject.reference
        first = self.subject.operands.of_arguments
        if reference is None:
            return

        def right_for(tensors: Tensors) -> list[torch.Tensor] | Failure:
            seed_all(1)
            return self.trials.attempt(lambda: self.subject.results(reference, [t.clone() for t in tensors]))

        right = right_for(self.sample)
        if isinstance(right, Failure):
            raise CannotJudge(f"the reference fails on the sample: {right.words}")
        own = self.run(self.sample, may_stray=True)
        if not isinstance(own, Failure) and len(own) - len(self.sample) != len(right):
            counts = f"{len(right)} results, but {self.subject.title} gives {len(own) - len(self.sample)}"
            raise ValueError(f"the reference gives {counts}")
        if len(self.sample) == first:
            return
        moved = right_for([t if i < first else other_values(t, i) for i, t in enumerate(self.sample)])
        if not isinstance(moved, Failure) and all(map(have_equal_bits, moved, right)):
            self.contract.operands = first
            self.contract.orders = {i: order for i, order in self.contract.orders.items() if i < first}
            self.sample = self.sample[:first]
            self.contract.notes.append("the module's state keeps its layouts, since the reference does not read it")

    def other_samples(self, tensors: Tensors, outputs: Tensors) -> Iterator[Tensors]:
        """In each dtype in which it computes the same, and with a batch dim if it takes one."""
        own = next((tensor.dtype for tensor in tensors if tensor.dtype in FLOATS), None)
        for dtype in FLOATS if own else ():
            cast = [tensor.to(dtype) if tensor.dtype == own else tensor for tensor in tensors]
            if dtype != own and not isinstance(theirs := self.run(cast), Failure) and are_alike(theirs, outputs):
                yield cast
        is_batched = [
            i < self.subject.operands.of_arguments and t.dim() == tensors[0].dim() for i, t in enumerate(tensors)
        ]
        count = next(size for size in itertools.count(2) if size not in sizes_in(tensors))
        batch = [torch.stack([tensor] * count) if stacks else tensor for tensor, stacks in zip(tensors, is_batched)]
        if not self.contract.orders and not isinstance(theirs := self.run(batch), Failure):
            stacked = [a.expand(b.shape) if a.shape == b.shape[1:] else a for a, b in zip(outputs, theirs)]
            if theirs[0].dim() > outputs[0].dim() and are_alike(theirs, stacked):
                yield batch

    def learn(self, targets: list[str], only_layouts: bool) -> Contract:
        subject, contract = self.subject, self.contract
        if subject.is_pytorchs:
            contract.samples = subject.sample_lines(self.sample)
            return contract
        self.learn_layouts()
        self.learn_reference()
        if not only_layouts:
            self.learn_related_sizes()
        largest = self.largest(only_layouts)
        small = largest if only_layouts else self.smallest()
        outputs, again = (self.run(small, may_stray=True) for _ in range(2))
        if isinstance(outputs, Failure):
            raise CannotJudge(f"on contiguous copies of its arguments, {subject.title} fails: {outputs.words}")
        if isinstance(again, Failure) or not are_alike(again, outputs):
            raise CannotJudge(
                f"{subject.title} gives other results when it is called again with the same arguments and seed. "
                "If it keeps a state, pass that as an argument, or keep it in a module"
            )
        self.learn_writes(small, outputs)
        samples = [small, *([] if only_layouts else self.other_samples(small, outputs)), largest]
        if not only_layouts:
            self.learn_pace(samples)
        contract.dtypes = {tensor.dtype for sample in samples for tensor in sample}
        contract.least_elements = most_elements(small)
        contract.samples = "".join(map(subject.sample_lines, samples))
        if "fake" in targets and not subject.is_judged_as_it_is:
            outcome = self.trials.attempt(lambda: on_fake_tensors(subject.outputs, (subject.function, small), {}))
            if isinstance(outcome, Failure):
                contract.not_judged["fake"] = f"it has no fake kernel ({outcome.words})"
        if "autograd" in targets:
            Gradients(subject, self.trials, samples).judge()
        return contract


def call_once(subject: Subject) -> None:
    """It does any work of a first call, also for later forks."""
    sample = [tensor.detach() for tensor in subject.operands.tensors]
    device.name = subject.device
    guard_pages.path = str(program("libguard_pages.so"))
    guard_pages.turn(not device.name)
    try:
        subject.results(subject.function, [tensor.clone(memory_format=torch.contiguous_format) for tensor in sample])
    except Exception:
        if all(tensor.is_contiguous() for tensor in sample):
            raise
        subject.results(subject.function, list(map(copy_with_strides, sample)))
    guard_pages.take_damage()  # the campaign finds it again


def learn_in_forks(subject: Subject, targets: list[str], only_layouts: bool, timeout: float) -> Contract:
    def learn(trials: Trials) -> Contract:
        return Study(subject, trials).learn(targets, only_layouts)

    def start(_: object, pipe: object, fatal: dict[int, str]) -> Callable[[], str]:
        return functools.partial(ending_of, in_child(lambda: report_study(learn, pipe, fatal, timeout)))

    call_once(subject)
    contract: Contract = with_trials(start, subject.title)
    return contract

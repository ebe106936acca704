"""The baseline of the speed benchmark: a plain generate-run-observe loop. It has no reference, and judges nothing.

Prints the number of calls and their CPU seconds.
"""

import math
import random
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor

DTYPES = [torch.float32, torch.float32, torch.float64, torch.int64, torch.int8, torch.bfloat16]


def random_input(sizes: list[int] | None = None) -> Tensor:
    if sizes is None:
        sizes = [random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4]) for _ in range(random.randint(0, 4))]
    strides, step = [0] * len(sizes), 1
    for dim in random.sample(range(len(sizes)), len(sizes)):
        strides[dim] = step * random.choice([1, 1, 1, 1, 2, 0])
        step = max(step, strides[dim] * sizes[dim])
    offset = random.randint(0, 3)
    return torch.arange(1, offset + step + 1).to(random.choice(DTYPES)).as_strided(sizes, strides, offset)


def any_dim(x: Tensor) -> int:
    return random.randrange(-max(x.dim(), 1), max(x.dim(), 1))


def small() -> int:
    return random.randint(0, 2)


def shuffled_sizes(x: Tensor) -> list[int]:
    cut = random.randint(0, x.dim())
    return [math.prod(x.shape[cut:]), math.prod(x.shape[:cut])]


CALLS: list[Callable[[Tensor], Tensor]] = [
    lambda x: x.as_strided([small(), small()], [small(), small()], small()),
    lambda x: x.view(shuffled_sizes(x)),
    lambda x: x.reshape(shuffled_sizes(x)),
    lambda x: x.expand([small(), *x.shape]),
    lambda x: x.permute(random.sample(range(x.dim()), x.dim())),
    lambda x: x.transpose(any_dim(x), any_dim(x)),
    lambda x: torch.ops.aten.slice(x, any_dim(x), small(), small() + 2, small() + 1),
    lambda x: x.select(any_dim(x), random.randint(-1, 0)),
    lambda x: x.narrow(any_dim(x), 0, 1),
    lambda x: x.squeeze(any_dim(x)),
    lambda x: x.unsqueeze(any_dim(x)),
    lambda x: x.unfold(any_dim(x), 1, small() + 1),
    lambda x: x.flatten(),
    lambda x: x.contiguous(),
    lambda x: x.clone(),
    lambda x: x.flip([any_dim(x)]),
    lambda x: torch.threshold(x, 2, 0),
    lambda x: x + random_input(list(x.shape)),
    lambda x: torch.stack([x, random_input(list(x.shape))]),
    lambda x: x.copy_(random_input(list(x.shape))),
    lambda x: x.fill_(small()),
    lambda x: x.add_(1),
]


def observe(tensor: Tensor, operand: Tensor) -> tuple[object, ...]:
    storage = tensor.untyped_storage()
    cells = torch.empty(0, dtype=tensor.dtype).set_(storage).tolist()
    aliases = storage.data_ptr() == operand.untyped_storage().data_ptr()
    return tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype, aliases, tensor.tolist(), cells


def run_program() -> list[object]:
    tensors = [random_input() for _ in range(random.randint(1, 2))]
    observations: list[object] = []
    for _ in range(random.randint(1, 6)):
        operand = random.choice(tensors)
        try:
            tensors.append(random.choice(CALLS)(operand))
            observations.append(observe(tensors[-1], operand))
        except (RuntimeError, IndexError) as error:
            observations.append(type(error))
    return observations


def main() -> None:
    torch.set_num_threads(1)
    random.seed(1)
    calls, start = 0, time.process_time()
    while time.process_time() - start < float(sys.argv[1]):
        calls += len(run_program())
    print(calls, time.process_time() - start)


if __name__ == "__main__":
    main()

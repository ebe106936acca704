"""Kernels that are wrong in ways that one comparison with the plain twin, on a small sample, would not show."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def in_memory_order(x: Tensor) -> Tensor:
    return x.mT.reshape(x.shape) if x.dim() > 1 and x.mT.is_contiguous() else x


def cubed_with(backward: Callable[[Tensor, Tensor], Any]) -> Callable[..., Any]:
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: Tensor) -> Tensor:
            context.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(context: Any, incoming: Tensor) -> Any:
            return backward(incoming, *context.saved_tensors)

    return lambda x: Cube.apply(x)


class DoubleInPlace(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> Tensor:
        return 2 * in_memory_order(incoming)


def first_block_only(x: Tensor) -> Tensor:
    y = x + 1
    y[..., 2048:] *= x.stride(-1) == 1
    return y


def offsets_in_int32(x: Tensor) -> Tensor:
    return x + (sum((n - 1) * stride for n, stride in zip(x.shape, x.stride(), strict=True)) < 2**31)


def wrong_at_full_size(x: Tensor) -> Tensor:
    return x + (x.numel() < 2**19 or x.is_contiguous())


def loads_whole_vectors(x: Tensor) -> Tensor:
    x = x.contiguous()
    ctypes.string_at(x.data_ptr(), -(-x.nbytes // 32) * 32)
    return x + 1


def reads_the_element_before(x: Tensor) -> Tensor:
    if x.numel():
        ctypes.string_at(x.data_ptr() - x.element_size(), 1)
    return x + 1


def stores_whole_vectors(x: Tensor) -> Tensor:
    y = (x + 1).contiguous()
    ctypes.memset(y.data_ptr() + y.nbytes, 0, -y.nbytes % 32)
    return y


def crashes_on_odd_rows(x: Tensor) -> Tensor:
    return x + len(ctypes.string_at(0) if x.shape[-1] % 2 else b"")


def leaves_a_tail(x: Tensor) -> Tensor:
    y = torch.empty(x.shape, dtype=x.dtype)
    written = x.shape[-1] // 4 * 4
    y[..., :written] = x[..., :written]
    return y


class Layer(torch.nn.Module):
    def __init__(self, kernel: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.kernel = kernel
        self.weight = torch.nn.Parameter(torch.linspace(-1, 1, 40).view(5, 8))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        return self.kernel(x, self.weight) + self.get_buffer("calls").add_(1)


class Marked(Tensor):
    pass


X = torch.linspace(-2, 3, 24).view(3, 8)

# Each with its sample, and the target and the kind of its finding.
KERNELS: dict[str, tuple[Callable[..., Any], Tensor, str, str]] = {
    "gradient off by a factor": (cubed_with(lambda g, x: 2.5 * g * x * x), X, "autograd", "values"),
    "gradient with a NaN": (cubed_with(lambda g, x: 3 * g * x * x / (x > -1.9) * (x > -1.9)), X, "autograd", "values"),
    "backward raises": (cubed_with(lambda g, x: g.view(7)), X, "autograd", "refuses"),
    "backward crashes": (cubed_with(lambda g, x: ctypes.string_at(0)), X, "autograd", "crash"),
    "gradient of a write": (DoubleInPlace.apply, X, "autograd", "values"),
    "first block only": (first_block_only, X, "eager", "values"),
    "offsets in int32": (offsets_in_int32, X, "eager", "values"),
    "wrong at full size": (wrong_at_full_size, torch.ones(4, 256, 512), "eager", "values"),
    "loads whole vectors": (loads_whole_vectors, X, "eager", "crash"),
    "reads the element before": (reads_the_element_before, torch.ones(9, 8)[1:], "eager", "crash"),
    "stores whole vectors": (stores_whole_vectors, X, "eager", "out-of-bounds"),
    "crashes on odd rows": (crashes_on_odd_rows, X, "eager", "crash"),
    "leaves a tail": (leaves_a_tail, X, "eager", "values"),
    "layout of a parameter": (Layer(lambda x, w: x @ in_memory_order(w).t()), X, "eager", "values"),
    "only a subclass": (
        lambda x: in_memory_order(x) + 1 if type(x) is Marked else x + 1,
        X.as_subclass(Marked),
        "eager",
        "values",
    ),
}

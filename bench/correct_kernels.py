"""Kernels that are right on every layout, though they round, break ties or draw differently on some."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Kernel = Callable[..., Any]

# Each with what makes its sample, and the targets to check it on.
KERNELS: dict[str, tuple[Kernel, Callable[[], tuple[Tensor, ...]], str]] = {}


def add(
    name: str,
    kernel: Kernel,
    *shapes: tuple[int, ...],
    dtype: torch.dtype = torch.float32,
    make: Callable[..., Tensor] = torch.randn,
    targets: str = "eager",
) -> None:
    KERNELS[name] = kernel, lambda: tuple(make(shape).to(dtype) for shape in shapes or [(6, 40)]), targets


def two_paths(if_contiguous: Kernel, otherwise: Kernel) -> Kernel:
    """As a kernel with a fast path has. Integers would make the two mean different things."""

    def kernel(x: Tensor) -> Any:
        torch._check(x.is_floating_point() and x.dim() > 0 and x.numel() > 0)
        return if_contiguous(x) if x.is_contiguous() else otherwise(x)

    return kernel


def of_floats(kernel: Kernel) -> Kernel:
    """An integer that is computed from integers alone must be exact, so it may not pass through rounding."""
    return two_paths(kernel, kernel)


def few_values(shape: tuple[int, ...]) -> Tensor:
    return torch.randint(-2, 3, shape)


def near(middle: float, spread: float) -> Callable[..., Tensor]:
    return lambda shape: middle + spread * torch.randn(shape)


BOTH = "eager,autograd"
HALF, BFLOAT = torch.float16, torch.bfloat16


# Upcasts, and casts down and up.
def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


def softmax(x: Tensor) -> Tensor:
    powers = (x.float() - x.float().amax(-1, keepdim=True)).exp()
    return (powers / powers.sum(-1, keepdim=True)).to(x.dtype)


def layer_norm(x: Tensor) -> Tensor:
    centred = x.float() - x.float().mean(-1, keepdim=True)
    return (centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()).to(x.dtype)


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return (query @ key.transpose(-1, -2) / 4).float().softmax(-1).to(value.dtype) @ value


add("rms_norm", rms_norm, (2, 4, 64), (64,), targets=BOTH)
add("rms_norm_bfloat16", rms_norm, (8, 64), (64,), dtype=BFLOAT, targets=BOTH)
add("rms_norm_float64", rms_norm, (8, 64), (64,), dtype=torch.float64)
add("softmax", softmax, targets=BOTH)
add("softmax_float16", softmax, dtype=HALF)
add("layer_norm", layer_norm, targets=BOTH)
add("layer_norm_bfloat16", layer_norm, dtype=BFLOAT)
add("attention", attention, (2, 6, 16), (2, 6, 16), (2, 6, 16), targets=BOTH)
add("attention_bfloat16", attention, (2, 6, 16), (2, 6, 16), (2, 6, 16), dtype=BFLOAT)
add("swiglu", lambda gate, up: (F.silu(gate.float()) * up.float()).to(gate.dtype), (6, 40), (6, 40), dtype=BFLOAT)
add("sum_in_float64", two_paths(lambda x: x.sum(-1), lambda x: x.double().sum(-1).to(x.dtype)))
add("matmul_in_bfloat16", lambda x, w: (x.bfloat16() @ w.bfloat16()).float(), (6, 40), (40, 8))
add("norm_in_float16", lambda x: x.half().softmax(-1).square().sum(-1).float())
add("mean_of_integers", lambda x: (x.float() / 7).var(-1) * 1000, dtype=torch.int64, make=few_values)


# Sums in another order.
def sum_one_by_one(x: Tensor) -> Tensor:
    wide = x if x.dtype == torch.float64 else x.float()
    return sum(wide.unbind(-1), wide.new_zeros(())).to(x.dtype) if x.shape[-1] <= 64 else x.flip(-1).sum(-1)


def sum_in_halves(x: Tensor) -> Tensor:
    return x[..., ::2].sum(-1) + x[..., 1::2].sum(-1)


add("sum", lambda x: x.sum(-1) * 100, targets=BOTH)
add("sum_of_all", lambda x: (x * 100).sum())
add("sum_reversed", two_paths(lambda x: x.sum(-1), lambda x: x.flip(-1).sum(-1)), make=near(0, 1000))
add("sum_one_by_one", two_paths(lambda x: x.sum(-1), sum_one_by_one), make=near(0, 100))
add("sum_in_halves", two_paths(lambda x: x.sum(-1), sum_in_halves), make=near(0, 100))
add("mean_by_reciprocal", two_paths(lambda x: x.mean(-1), lambda x: (x * (1 / x.shape[-1])).sum(-1)))
add("long_dot", lambda x, y: (x * y).sum(0), (2000, 2), (2000, 2))
add("matmul", lambda x, w: x @ w, (12, 40), (40, 9), make=near(0, 30), targets=BOTH)
add("gram", two_paths(lambda x: x @ x.mT, lambda x: (x.unsqueeze(-2) * x.unsqueeze(-3)).sum(-1)), (8, 24))
add("convolution", lambda x, w: F.conv2d(x, w, padding=1), (2, 4, 6, 6), (4, 4, 3, 3), make=near(0, 10))
add("logsumexp", two_paths(lambda x: x.logsumexp(-1), lambda x: x.flip(-1).logsumexp(-1)))
add("solve", lambda a, b: torch.linalg.solve(a @ a.mT + torch.eye(a.shape[-1]), b), (6, 6), (6, 3))

# Half precision.
add("sum_bfloat16", two_paths(lambda x: x.sum(-1), sum_in_halves), dtype=BFLOAT)
add("sum_float16", two_paths(lambda x: x.sum(-1), sum_in_halves), dtype=HALF)
add("matmul_bfloat16", lambda x, w: x @ w, (12, 40), (40, 9), dtype=BFLOAT)
add("fused_multiply_add", two_paths(lambda x: x * x - x, lambda x: torch.addcmul(-x, x, x)), dtype=BFLOAT)
add("silu", two_paths(F.silu, lambda x: x * x.sigmoid()), dtype=HALF)
add("variance_bfloat16", two_paths(lambda x: x.var(-1), lambda x: x.double().var(-1).to(x.dtype)), dtype=BFLOAT)
add("gelu", F.gelu, make=near(-3, 2), targets=BOTH)


# Ties, and jumps.
def last_argmax(x: Tensor) -> Tensor:
    return x.shape[-1] - 1 - x.flip(-1).argmax(-1)


def ties_reversed(x: Tensor) -> Tensor:
    return x.shape[-1] - 1 - x.flip(-1).argsort(stable=True)


def quantize(x: Tensor) -> Tensor:
    return (x / (x.abs().mean(-1, keepdim=True) / 16 + 1e-3)).round()


add("argmax", two_paths(lambda x: x.argmax(-1), last_argmax), make=few_values)
add("argsort", two_paths(lambda x: x.argsort(stable=True), ties_reversed), (4, 9), make=few_values)
add("topk", lambda x: x.topk(2), make=few_values)
add("max_of_sums", of_floats(lambda x: (x / 3).sum(-1).max(0)), make=few_values, targets=BOTH)
add("above_the_mean", of_floats(lambda x: x / 10 > (x / 10).mean(-1, keepdim=True)), make=few_values)
add("floor_of_a_sum", lambda x: (x / 10).sum(-1).floor(), make=few_values)
add(
    "round_half_up",
    two_paths(lambda x: (x / 2).round(), lambda x: (x.double() / 2 + 0.5).floor().to(x.dtype)),
    make=few_values,
)
add("quantize", quantize)

# Random draws, which follow the order of memory.
add("dropout", lambda x: F.dropout(x, 0.5), targets=BOTH)
add("rare_dropout", lambda x: F.dropout(x, 0.02))
add("dropout_of_a_sum", lambda x: F.dropout(x - x.mean(-1, keepdim=True), 0.1) + x)
add("noise", lambda x: x + torch.randn_like(x))
add("gumbel_argmax", lambda x: (x - torch.empty_like(x).exponential_().log()).argmax(-1))
add("stochastic_rounding", lambda x: (x + torch.rand_like(x)).floor())


# Cancellation.
def variance_in_one_pass(x: Tensor) -> Tensor:
    return x.square().mean(-1) - x.mean(-1).square()


add("variance_in_one_pass", variance_in_one_pass, make=near(300, 1))
add("centred_sum", lambda x: (x - x.mean(-1, keepdim=True)).sum(-1), make=near(50, 20))
add("shifted_sum", lambda x: (x.float() + 1e4).sum(-1) - 1e4 * x.shape[-1])
add("difference_of_squares", two_paths(lambda x: x * x - 9, lambda x: (x - 3) * (x + 3)), make=near(3, 0.01))
add("distances", lambda x: x.square().sum(-1, keepdim=True) - 2 * x @ x.mT + x.square().sum(-1).unsqueeze(-2))
add("reciprocal_of_a_sum", lambda x: 1 / (x / 10).sum(-1), make=few_values)
add("singular_determinant", lambda x: torch.linalg.slogdet(x @ x.mT), (6, 3))

# Underflow and overflow.
add("product_float16", lambda x: x.prod(-1), (4, 64), dtype=HALF, make=near(0.625, 0.01))
add("product_reversed", two_paths(lambda x: x.prod(-1), lambda x: x.flip(-1).prod(-1)), dtype=HALF, make=near(0, 3))
add("tiny_sums", lambda x: (x * 1e-30).sum(-1))
add("tiny_powers", two_paths(lambda x: (x - 90).exp(), lambda x: (x.double() - 90).exp().to(x.dtype)))
add("masked_softmax", lambda x: x.masked_fill(x < 0, -torch.inf).log_softmax(-1))

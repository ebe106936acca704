# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# autograd-view_as_real-92744d
# the backward pass is refused: Tensor must have a stride divisible by 2 for all but last dimension
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


def expect_values(what, tensor, expected):
    """None stands for a cell that may hold anything."""
    seen = tensor.flatten().tolist()
    expect(what, [None if e is None else s for s, e in zip(seen, expected)], expected)


s = torch.tensor([], dtype=torch.complex64)
x = tensor_over(s.untyped_storage(), torch.complex64, [0], [1], 0)
x.requires_grad_()
result = aten.view_as_real.default(x)

upstream = torch.empty(result.shape, dtype=result.dtype)
upstream.view(-1).copy_(torch.tensor([]))
reversed_upstream = torch.empty_permuted(upstream.shape, [*range(upstream.dim())][::-1], dtype=upstream.dtype)
for given in (upstream, reversed_upstream.copy_(upstream)):
    (gradient,) = torch.autograd.grad(result, x, given, retain_graph=True)
    expect_values("the gradient", torch.view_as_real(gradient.resolve_conj()), [])

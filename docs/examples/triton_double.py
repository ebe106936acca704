import torch
import triton
import triton.language as tl

import stridefuzz


@triton.jit
def double_kernel(source, target, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i, 2 * tl.load(source + i, mask=i < count), mask=i < count)


def double(x):
    y = x.new_empty(x.shape)
    double_kernel[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), BLOCK=1024)
    return y


def test_double():
    x = torch.randn(4, 16, device="cuda" if torch.cuda.is_available() else "cpu")
    stridefuzz.check(double, (x,), reference=lambda x: 2 * x)

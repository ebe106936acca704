"""Kernels for the toy accelerator. As Triton's do, they work through pointers, when the stream gets to them."""

import ctypes
import itertools

import torch
import toy_accelerator  # noqa: F401


def launch_double(x, strides, count=None):
    torch._check(x.device.type == "toy" and x.dtype == torch.float32)
    y = torch.empty(x.shape, device=x.device)
    source, target = (ctypes.cast(t.data_ptr(), ctypes.POINTER(ctypes.c_float)) for t in (x, y))

    def kernel(held=(x, y)):
        for i, index in itertools.islice(enumerate(itertools.product(*map(range, x.shape))), count):
            target[i] = 2 * source[sum(n * stride for n, stride in zip(index, strides, strict=True))]

    torch.toy.launch(kernel)
    return y


def right(x):
    return launch_double(x, x.stride())


def assumes_contiguous(x):
    return launch_double(x, torch.empty(x.shape).stride())


def leaves_a_tail(x):
    return launch_double(x, x.stride(), x.numel() // 2 * 2)


def writes_past_its_operand(x):
    if x.numel() and x.is_contiguous():
        torch.toy.launch(lambda: ctypes.memset(x.data_ptr() + x.nbytes, 0, 4))
    return right(x)


def faults_on_gaps(x):
    torch.toy.launch(lambda: torch._check(x.stride(-1) == 1, lambda: "illegal address"))
    return right(x)


class Scale(torch.autograd.Function):
    """Its backward pass reads the incoming gradient in the order of memory."""

    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, incoming):
        return 2 * (incoming.mT.reshape(incoming.shape) if incoming.mT.is_contiguous() else incoming)


library = torch.library.Library("on_toy", "FRAGMENT")
if not hasattr(torch.ops.on_toy, "double"):
    library.define("double(Tensor x) -> Tensor")
    library.impl("double", assumes_contiguous, "PrivateUse1")

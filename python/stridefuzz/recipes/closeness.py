"""For the full reproducer of an op that has no rule."""

import ctypes

import torch


def fill_fresh_memory(byte: int) -> None:
    """With glibc's M_PERTURB. An element that is left unwritten then differs between two calls."""
    getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)(-6, byte)


def assert_close(seen: torch.Tensor, right: torch.Tensor) -> None:
    """The usual atol would pass any tiny values."""
    torch.testing.assert_close(seen, right, equal_nan=True, check_device=False)
    largest = max(right.to(torch.cdouble).abs().nan_to_num(0, 0).flatten().tolist(), default=0)
    if 0 < largest < 1:
        scaled = (t.to("cpu", torch.cdouble) / largest for t in (seen, right))
        torch.testing.assert_close(*scaled, rtol=0.02, atol=0.02, equal_nan=True)

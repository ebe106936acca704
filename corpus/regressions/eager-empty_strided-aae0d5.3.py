# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# eager-empty_strided-aae0d5
# the call is accepted; expected a refusal (negative-stride)
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(20, exit=True)  # a hang fails too


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


try:
    aten.empty_strided.default([1], [-1])
except Exception as error:
    expect("the error", type(error).__name__, "RuntimeError")
else:
    raise SystemExit("accepted; expected a refusal (negative-stride)")

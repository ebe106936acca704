"""The accelerator "toy". Like CUDA, it runs a launched kernel later, keeps a fault, and cannot be used after a fork."""

import contextlib
import ctypes
import os
import sys
import types

import torch

if not hasattr(torch, "toy"):
    torch.utils.rename_privateuse1_backend("toy")
    library = ctypes.CDLL(os.path.join(os.environ["STRIDEFUZZ_BIN"], "libtoy_accelerator.so"))
    stream = []

    def synchronize(device=None):
        while stream:
            stream[0]()  # one that raises stays, so every later call raises too
            stream.pop(0)

    module = types.ModuleType("toy")
    vars(module).update(
        launch=stream.append,
        synchronize=synchronize,
        is_initialized=lambda: bool(library.is_initialized()),
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        device=lambda index: contextlib.nullcontext(),
        manual_seed_all=lambda seed: None,
        _is_in_bad_fork=lambda: False,
    )
    torch._register_device_module("toy", module)
    sys.modules["torch.toy"] = module

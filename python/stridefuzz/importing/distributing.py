"""A distributed report is recorded in one process, on whole tensors. Its calls become programs of `dtensor`."""

from __future__ import annotations

import importlib
import os
from typing import Any
from unittest import mock

import torch

from stridefuzz.importing.recording import Recorder
from stridefuzz.importing.transforms import Use, copy_of
from stridefuzz.wire import Json

TENSOR_MODULES = ("torch.distributed.tensor", "torch.distributed._tensor")


def use_of(placement: str) -> Use:
    return Use("DTensor", "dtensor", f"dtensor.placement: {placement}\n")


class OneProcess:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def distribute(
        self, tensor: torch.Tensor, device_mesh: Any = None, placements: Any = (), *_: Any, **__: Any
    ) -> Any:
        """A program lasts from here until a whole tensor is asked for."""
        dims = [each.dim for each in placements or () if hasattr(each, "dim")]
        if not self.recorder.is_in_boundary:
            self.recorder.open_boundary(use_of("replicate" if not dims else "first" if dims[0] == 0 else "last"))
        with self.recorder.paused():
            return copy_of(tensor.detach()).requires_grad_(tensor.requires_grad)

    def gather(self, tensor: torch.Tensor, **_: Any) -> torch.Tensor:
        if self.recorder.is_in_boundary:
            self.recorder.close_boundary(tensor)
        return tensor

    def collective(self, name: str) -> Any:
        def run(tensor: torch.Tensor, *_: Any, **__: Any) -> None:
            self.recorder.within_boundary(use_of(name), lambda: tensor)

        return run

    def install(self) -> None:
        def nothing(*_: Any, **__: Any) -> None:
            pass

        mesh = {"init_device_mesh": mock.MagicMock(), "DeviceMesh": mock.MagicMock()}
        stand_ins: dict[str, Json] = {
            "torch.distributed": {
                **dict.fromkeys(("init_process_group", "destroy_process_group", "barrier"), nothing),
                **{name: self.collective(name) for name in ("broadcast", "all_reduce")},
                "get_rank": lambda *_: 0,
                "get_world_size": lambda *_: 2,
                **mesh,
            },
            "torch.distributed.device_mesh": mesh,
            **dict.fromkeys(TENSOR_MODULES, {"distribute_tensor": self.distribute, **mesh}),
            "torch.multiprocessing": {"spawn": lambda fn, args=(), *_, **__: fn(0, *args)},
            "os": {"fork": lambda: 1, "waitpid": lambda pid, _: (pid, 0)},
        }
        with self.recorder.paused():
            modules = {name: importlib.import_module(name) for name in stand_ins}
        for name, module in modules.items():
            vars(module).update(stand_ins[name])
        modules[TENSOR_MODULES[0]].DTensor.from_local = self.distribute
        for name in ("full_tensor", "to_local"):
            setattr(torch.Tensor, name, lambda tensor, **options: self.gather(tensor, **options))
        torch.Tensor.redistribute = lambda tensor, *_, **__: tensor  # type: ignore[attr-defined]
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="2")

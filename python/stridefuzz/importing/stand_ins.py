"""A report is recorded on the CPU. These stand in for devices and fake tensors, and note the target that it meant."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable

import torch

from stridefuzz.importing.recording import Recorder
from stridefuzz.importing.script import report_line
from stridefuzz.wire import Json


def has_own_torch_function(args: Any) -> bool:
    return any(
        type(arg) not in (torch.Tensor, torch.nn.Parameter) and hasattr(arg, "__torch_function__") for arg in args
    )


class StandIns:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def note_target(self, target: str) -> None:
        self.recorder.emit({"program": 0, "target": target})

    def note_device(self, device: Any) -> bool:
        """Whether it is another than the CPU."""
        kind = "cuda" if isinstance(device, int) else str(device).partition(":")[0]
        if kind in ("meta", "lazy", "xla"):
            self.note_target(kind)
        elif kind != "cpu":
            module = getattr(torch, kind, None)
            if getattr(module, "is_available", lambda: False)():
                self.note_target(f"device:{kind}")
            else:
                missing = f"this machine has no device '{kind}', so the CPU stands in for it"
                self.recorder.emit({"left_out": missing, "lacks_device": True})
        return kind != "cpu"

    def on_cpu(self, function: Any, args: Any, kwargs: Json) -> tuple[Any, Any, Json]:
        name = getattr(function, "__name__", "")
        moves = kwargs.get("device") is not None and self.note_device(kwargs["device"])
        if moves:
            kwargs = {**kwargs, "device": "cpu"}
        if name in ("cuda", "xpu") and self.note_device(name):
            return torch.Tensor.clone, args[:1], {}
        if name == "to" and len(args) > 1 and isinstance(args[1], (str, torch.device)) and self.note_device(args[1]):
            args, moves = (args[0], "cpu", *args[2:]), True
        if name != "to" or not moves:
            return function, args, kwargs

        def copied(*given: Any, **options: Any) -> Any:
            with self.recorder.paused():
                return function(*given, **{**options, "copy": True})

        return copied, args, kwargs

    def hash_storage(self, storage: Any, **_: Any) -> str:
        self.note_target("storage-hash")
        with self.recorder.paused():
            cells = torch.empty(0, dtype=torch.uint8).set_(storage)
        torch.ops.aten.alias.default(cells)
        return "0" * 40

    def watch_storages(self) -> None:
        """Neither mode sees a storage being resized, or being made over foreign memory."""
        recorder = self.recorder
        resize = torch.UntypedStorage.resize_

        def resize_storage(storage: torch.UntypedStorage, nbytes: int) -> Any:
            transcript = recorder.transcript
            if not recorder.is_paused and (storage._cdata in transcript.declared or storage._cdata in transcript.made):
                call = f"resize_storage({transcript.storage_name(storage)}, {nbytes})"
                transcript.emit({"call": call, "line": report_line()})
                transcript.emit({"results": []})
            return resize(storage, nbytes)

        def fixing(make: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
            def made(*args: Any, **kwargs: Any) -> torch.Tensor:
                tensor = make(*args, **kwargs)
                recorder.fixed_storages[tensor.untyped_storage()._cdata] = tensor
                return tensor

            return made

        torch.UntypedStorage.resize_ = resize_storage  # type: ignore[assignment]
        for name in ("frombuffer", "from_numpy", "from_dlpack"):
            setattr(torch, name, fixing(getattr(torch, name)))

    def install(self, code: str) -> None:
        def enter_fake_mode(mode: Any) -> Any:
            self.note_target("fake")
            return mode

        def from_tensor(mode: Any, tensor: torch.Tensor, **_: Any) -> torch.Tensor:
            self.note_target("fake")
            return tensor

        assert_close = torch.testing.assert_close

        def assert_close_unrecorded(*args: Any, **kwargs: Any) -> None:
            with self.recorder.paused():
                assert_close(*args, **kwargs)

        stand_ins: Json = {
            "torch._subclasses.fake_tensor:FakeTensorMode.__enter__": enter_fake_mode,
            "torch._subclasses.fake_tensor:FakeTensorMode.__exit__": lambda *_: None,
            "torch._subclasses.fake_tensor:FakeTensorMode.from_tensor": from_tensor,
            "torch.utils._content_store:hash_storage": self.hash_storage,
            "torch.testing:assert_close": assert_close_unrecorded,
            "torch.cuda:synchronize": lambda *_: None,
        }
        # Importing takes seconds, so only what the report names is replaced; and all of it before any is.
        named = {
            place: stand_in for place, stand_in in stand_ins.items() if place.partition(":")[2].split(".")[0] in code
        }
        owners = {place: importlib.import_module(place.partition(":")[0]) for place in named}
        for place, stand_in in named.items():
            *path, name = place.partition(":")[2].split(".")
            setattr(functools.reduce(getattr, path, owners[place]), name, stand_in)
        self.watch_storages()
        # Modules leave their fused kernels when they see a mode, and the recorder's must not change what runs.
        torch.overrides.has_torch_function = has_own_torch_function

"""A program's results, saved and loaded or handed to another library and back."""

import copy
import importlib
import io
import pickle
from typing import Any

import torch

STRIDEFUZZ_TARGET = {
    "ops": "batchable",
    "promises": ["values", "aliasing", "strides"],
    "own_settings": {"format": ["save", "deepcopy", "pickle", "dlpack", "numpy", "safetensors", "export"]},
    "waives": {
        "format=pickle": ["aliasing"],
        "format=dlpack": ["aliasing", "strides"],
        "format=numpy": ["aliasing", "strides"],
        "format=safetensors": ["aliasing", "strides"],
        "format=export": ["aliasing", "strides"],
    },
    "traits": ["moves results"],
}

STRIDEFUZZ_UNSUPPORTED = {
    ImportError: "a format needs a package: pip install 'stridefuzz[roundtrip]'",
    Exception: "a format may refuse a dtype or a layout, and says so",
}


class Constant(torch.nn.Module):
    def __init__(self, t: torch.Tensor) -> None:
        super().__init__()
        self.t = t

    def forward(self) -> torch.Tensor:
        return self.t.clone()


def there_and_back(tensors: Any, format: str) -> Any:
    archive = io.BytesIO()
    if format == "save":
        torch.save(tensors, archive)
        return torch.load(io.BytesIO(archive.getvalue()))
    if format == "deepcopy":
        return copy.deepcopy(tensors)
    (t,) = tensors
    if format == "pickle":
        return [pickle.loads(pickle.dumps(t))]
    if format == "dlpack":
        return [torch.utils.dlpack.from_dlpack(t)]
    if format == "numpy":
        return [torch.from_numpy(t.numpy())]
    if format == "safetensors":
        safetensors = importlib.import_module("safetensors.torch")
        return [safetensors.load(safetensors.save({"t": t}))["t"]]
    torch.export.save(torch.export.export(Constant(t), ()), archive)
    return [torch.export.load(io.BytesIO(archive.getvalue())).module()()]


def all_bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(storage)


def prepare(f: Any, format: str = "save") -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        results = f(*inputs)
        listed = list(results) if isinstance(results, (list, tuple)) else [results]
        if format not in ("save", "deepcopy"):
            back = [t if t is None else there_and_back([t], format)[0] for t in listed]
        else:
            # A result that shares a storage with an input must still do so. It then moves into the input's own.
            back = there_and_back([*inputs, *listed], format)
            homes = {t.untyped_storage()._cdata: x.untyped_storage() for x, t in zip(inputs, back)}
            back = back[len(inputs) :]
            for t in (t for t in back if t is not None):
                home = homes.get(t.untyped_storage()._cdata)
                if home is not None and torch.equal(*(all_bytes(each) for each in (home, t.untyped_storage()))):
                    t.set_(home, t.storage_offset(), t.shape, t.stride())
        return back if isinstance(results, (list, tuple)) else back[0]

    return run

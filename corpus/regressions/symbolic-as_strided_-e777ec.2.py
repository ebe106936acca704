# Written by stridefuzz. Exits non-zero while PyTorch has this bug.
# symbolic-as_strided_-d0aab6
# when called again with sizes [1, 2], the program is refused: setStorage: sizes [2], strides [2], storage offset 0, and itemsize 4 requiring a storage size of 12 are out of bounds for storage of size 8
import faulthandler

import torch

aten = torch.ops.aten
faulthandler.dump_traceback_later(600, exit=True)  # a hang fails too


def tensor_over(storage, dtype, sizes, strides, offset):
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


def expect(what, seen, expected):
    if seen != expected:
        raise SystemExit(f"{what}: {seen}; expected {expected}")


# torch.compile with dynamic shapes: for all sizes, or for those that are marked.
from typing import Any

import torch._dynamo

BACKEND: Any = "inductor"


def prepare(f: Any, marked: bool = False) -> Any:
    compiled: Any = torch.compile(f, backend=BACKEND, fullgraph=True, dynamic=None if marked else True)

    def run(*inputs: torch.Tensor) -> Any:
        for x in inputs if marked else ():
            torch._dynamo.mark_dynamic(x, [dim for dim, size in enumerate(x.shape) if size > 1])
        return compiled(*inputs)

    return run


# A back end that runs no kernel: its results have the layouts that the symbolic sizes and strides predict.
from typing import Any


def numbers_of(value: Any) -> Any:
    return [*value.shape, *value.stride(), value.storage_offset()] if isinstance(value, torch.Tensor) else [value]


def predict(graph: Any, _: Any) -> Any:
    nodes = list(graph.graph.nodes)
    taken = [node.meta["example_value"] for node in nodes if node.op == "placeholder"]
    given = [node.meta["example_value"] for node in nodes[-1].args[0]]

    def run(*args: Any) -> Any:
        pairs = [pair for fake, real in zip(taken, args) for pair in zip(numbers_of(fake), numbers_of(real))]
        known = {symbol.node.expr: number for symbol, number in pairs if isinstance(symbol, torch.SymInt)}
        storages = {f.untyped_storage()._cdata: r.untyped_storage() for f, r in zip(taken, args) if torch.is_tensor(f)}
        results = []
        for fake in given:
            numbers = [int(n.node.expr.subs(known)) if isinstance(n, torch.SymInt) else n for n in numbers_of(fake)]
            storage = storages.setdefault(fake.untyped_storage()._cdata, torch.UntypedStorage(0))
            layout = numbers[-1], numbers[: fake.dim()], numbers[fake.dim() : -1]
            results.append(torch.empty(0, dtype=fake.dtype).set_(storage, *layout))
        return results

    return run


BACKEND = predict


def f(x):
    y = aten.alias.default(x)
    aten.as_strided_.default(y, [2], [2])
    return []


prepared = prepare(f)
s = torch.tensor([1, 2, 3, 4, 5, 6], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 24)
expect("sizes of x", list(x.shape), [3, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [4, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect("sizes of x", list(x.shape), [4, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 24)
expect("sizes of x", list(x.shape), [1, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 24)
expect("sizes of x", list(x.shape), [0, 2])
expect("dtype of x", x.dtype, torch.float32)


def f(x):
    y = aten.alias.default(x)
    aten.as_strided_.default(y, [2], [2])
    return []


prepared = prepare(f, marked=True)
s = torch.tensor([1, 2, 3, 4, 5, 6], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [3, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 24)
expect("sizes of x", list(x.shape), [3, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6, 7, 8], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [4, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 32)
expect("sizes of x", list(x.shape), [4, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [1, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 24)
expect("sizes of x", list(x.shape), [1, 2])
expect("dtype of x", x.dtype, torch.float32)
expect("x shares the storage of s", x.untyped_storage()._cdata == s.untyped_storage()._cdata, True)
s = torch.tensor([1, 2, 3, 4, 5, 6], dtype=torch.float32)
x = tensor_over(s.untyped_storage(), torch.float32, [0, 2], [2, 1], 0)
results = prepared(x)
expect("bytes in s", s.untyped_storage().nbytes(), 24)
expect("sizes of x", list(x.shape), [0, 2])
expect("dtype of x", x.dtype, torch.float32)

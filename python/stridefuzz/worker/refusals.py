"""Describes an exception by the one that began it, since compilers wrap theirs several times over."""

from __future__ import annotations

import contextlib
import os
import re
import traceback
from typing import Any, Callable, Iterable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from stridefuzz.wire import Json

# What the loaded files declare in STRIDEFUZZ_UNSUPPORTED: a reason for an op's name or for an exception class.
declarations: dict[str | type, str] = {}


def declare_unsupported(entries: object, path: str) -> None:
    def is_key(key: object) -> bool:
        if isinstance(key, str):
            namespace, _, own = key.rpartition("::")
            return hasattr(getattr(torch.ops, namespace or "aten"), own.partition(".")[0])
        return isinstance(key, type) and issubclass(key, BaseException)

    if not isinstance(entries, dict):
        raise TypeError(f"{path}: STRIDEFUZZ_UNSUPPORTED must be a dict")
    for key, reason in entries.items():
        if not is_key(key) or not isinstance(reason, str) or not reason.strip():
            raise ValueError(
                f"{path}: STRIDEFUZZ_UNSUPPORTED: expected an op's name or an exception class, with a reason, "
                f"but found {key!r}: {reason!r}"
            )
        # A class of exceptions may cover any call, so the harness counts those refusals against the target.
        if isinstance(key, str):
            key = key[len("aten::") :] if key.startswith("aten::") else key
            declarations[key] = f"declared unsupported: {reason}"
        else:
            declarations[key] = f"raises an exception that is declared unsupported: {reason}"


def causes_of(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (inner := getattr(chain[-1], "inner_exception", None) or chain[-1].__cause__ or chain[-1].__context__) and (
        inner not in chain
    ):
        chain.append(inner)
    return chain


def declared_reason(chain: list[BaseException], ops: Iterable[str]) -> str:
    """The reason that a loaded file gives for one of these exceptions, or for one of the ops that were running."""
    names = {name for op in ops for name in (op, op.partition(".")[0])}
    for key, reason in sorted(declarations.items(), key=lambda entry: not isinstance(entry[0], str)):
        if key in names if isinstance(key, str) else any(isinstance(error, key) for error in chain):
            return reason
    return ""


class Unimplemented(TorchDispatchMode):
    """Notes the op of ATen that lacks a kernel, also beneath the kernel of another library's op."""

    op = ""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace != "aten":
            with self:
                return func._op_dk(torch._C.DispatchKey.CPU, *args, **(kwargs or {}))
        try:
            return func(*args, **(kwargs or {}))
        except NotImplementedError:
            self.op = func.name()
            raise


def reason_within_aten(call_again: Callable[[], object]) -> str:
    """A user's op is not to blame where it calls an op of ATen that takes a dtype only in some layouts."""
    with contextlib.suppress(Exception), Unimplemented() as watch:  # type: ignore[no-untyped-call]
        call_again()
    return f"it calls {watch.op}, which PyTorch does not implement for these operands" if watch.op else ""


def ops_called_by(code: str) -> list[str]:
    custom = re.findall(r"\btorch\.ops\.(\w+)\.(\w+\.\w+)", code)
    return re.findall(r"\baten\.(\w+(?:\.\w+)?)", code) + ["::".join(parts) for parts in custom]


def site_of(frame: traceback.FrameSummary) -> str:
    """Generated code is named anew for each program, and one place must keep one name while a case is minimized."""
    if frame.filename.startswith(("<", os.path.abspath(os.environ["TORCHINDUCTOR_CACHE_DIR"]))):
        return "generated code"
    return f"{os.path.basename(frame.filename)}:{frame.name}"


def describe_error(error: BaseException, code: str = "") -> Json:
    """`code` is the source that was running."""
    chain = causes_of(error)
    root = chain[-1]
    frames = traceback.StackSummary.extract(traceback.walk_tb(root.__traceback__), lookup_lines=False)
    # TorchScript puts its traceback before the error itself.
    text = re.sub(r"(?s)^The following operation failed.*RuntimeError: ", "", str(root))
    text = " ".join(re.split("\nException raised from|\n+from user code|\n+While executing", text)[0].split())
    types = [kind.__name__ for kind in type(root).__mro__] + [type(each).__name__ for each in chain[:-1]]
    unallocated = re.search(r"DefaultCPUAllocator: .* allocate (\d+) bytes", text)
    return {
        "types": types,
        # It is cut by words, since the numbers in it may have more digits in the baseline.
        "message": " ".join(text.split()[:60])[:2000],
        "site": site_of(frames[-1]) if frames else "",
        "declared": declared_reason(chain, ops_called_by(code)),
        "unallocated": int(unallocated[1]) if unallocated else 0,
    }
